"""Gives GDB the call stacks of `unspool replay`.

A trace has no registers and no stack memory, so GDB cannot unwind. This asks
the stub for each frame. It does nothing on any other target, so it can be
sourced from ~/.gdbinit, or at any time before or after `target remote`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import gdb

# The ignored names are those that GDB 13 has, and its type stubs lack.
from gdb.FrameDecorator import FrameDecorator  # type: ignore[import]
from gdb.unwinder import Unwinder, register_unwinder  # type: ignore[attr-defined]


@dataclass
class UnspoolFrame:
    """A row of the stub's table of frames. GDB adds inlined ones by itself."""

    identity: int
    caller: int | None
    follows_hole: bool
    out_of_reach: bool
    exception: str  # that interrupted it


@dataclass
class UnspoolFrameId:
    sp: gdb.Value
    pc: gdb.Value
    special: gdb.Value


class UnspoolLastInstruction(gdb.Breakpoint):
    """Stops GDB's own replay at one of its instructions."""

    def __init__(self, instruction: Any) -> None:
        super().__init__(f"*{instruction.pc:#x}", internal=True)
        self.silent = True
        self.wanted = instruction.number

    def stop(self) -> bool:
        recording: Any = gdb.current_recording()
        place = recording.replay_position if recording else None
        return place is not None and place.number == self.wanted


class UnspoolReplay:
    """The connection to the stub, and what has been set in GDB for its sake."""

    VERSION = "1"
    ROW_SIZE = 64
    STACK_ROOM = 1 << 24
    DEEPEST_CALL = 64
    MOVES = ("step", "stepi", "next", "nexti", "continue", "finish")

    def __init__(self) -> None:
        self.stub: Any = None  # its connection
        self.stranger: Any = None  # the latest connection to anything else
        self.stack = 0  # an address at which no memory is known
        self.table = 0
        self.libraries = ""
        self.memory = ""
        self.thread: Any = None  # that `memory` was asked for
        self.lends_btrace = False
        self.is_busy = False  # in a command of its own that has hooks
        self.is_reversing = False  # reverse-finish is about to run finish
        self.last_instruction: UnspoolLastInstruction | None = None
        self.stepping_in: int | None = None  # the frame that a step back began in
        self.saved: dict[str, str] = {}

    @staticmethod
    def connection() -> Any:
        return gdb.selected_inferior().connection  # type: ignore[attr-defined]

    def is_active(self) -> bool:
        return self.stub is not None and self.connection() is self.stub

    def ask(self, question: str) -> list[str]:
        """Not while GDB is looking at frames: sending a packet discards them."""
        reply: bytes = self.connection().send_packet(f"qUnspool:{question}") or b""
        return reply.decode(errors="replace").split(";")

    def frame(self, level: int) -> UnspoolFrame | None:
        if not self.is_active() or self.gdb_replays():
            return None
        address = self.table + level * self.ROW_SIZE
        row = bytes(gdb.selected_inferior().read_memory(address, self.ROW_SIZE))
        fields = row.decode(errors="replace").rstrip().split(";", 4)
        if len(fields) < 5:
            return None
        identity, caller, hole, out_of_reach, exception = fields
        return UnspoolFrame(
            int(identity, 16),
            int(caller, 16) if caller else None,
            hole == "1",
            out_of_reach == "1",
            exception,
        )

    def level_to_step_over(self, pc: int) -> int:
        """The level of the call that a step back is passing in a library, or else 0.

        GDB cannot run back to the start of a function that has no symbol, so it steps, and gives
        up in the first one that is two calls deep. It is not shown the frames between.
        """
        if self.stepping_in is None or gdb.solib_name(pc) is None:
            return 0
        for level in range(self.DEEPEST_CALL):
            frame = self.frame(level)
            if frame is None or frame.identity == self.stepping_in:
                return max(level - 1, 0) if frame else 0
        return 0

    @staticmethod
    def gdb_replays() -> bool:
        """Whether GDB is moving through a btrace, which has frames of its own."""
        recording = gdb.current_recording()
        return (
            recording is not None
            and recording.method == "btrace"
            and recording.replay_position is not None
        )

    @staticmethod
    def level(frame: gdb.Frame) -> int:
        """As the stub counts: inlined frames are part of their callers."""
        count = 0
        newer = frame.newer()
        while newer is not None:
            count += newer.type() != gdb.INLINE_FRAME
            newer = newer.newer()
        return count

    def set(self, name: str, value: str) -> None:
        """Until the connection ends."""
        old = gdb.parameter(name)
        words = {True: "on", False: "off"}[old] if isinstance(old, bool) else str(old)
        self.saved.setdefault(name, words)
        gdb.execute(f"set {name} {value}", to_string=True)

    def stopped(self, _event: object = None) -> None:
        connection = self.connection()
        if connection is self.stranger or not hasattr(connection, "send_packet"):
            return
        self.thread = gdb.selected_thread()
        if self.stepping_in is not None:
            self.stepping_in = None
            gdb.invalidate_cached_frames()
        fields = self.ask("stopped")
        if fields[:2] != ["unspool", self.VERSION]:
            if fields[0] == "unspool":
                gdb.write("This script is from another version of unspool.\n")
            self.stranger = connection
            return
        self.stack, self.table = int(fields[2], 16), int(fields[3], 16)
        libraries, memory, isa = fields[4:]
        if connection is not self.stub:
            self.stub = connection
            # Frames far back in a large trace take a while to find.
            self.set("remotetimeout", "86400")
            # Without it, GDB does not say which thread is to move.
            self.set("scheduler-locking", "on")
            # Each would be an error about a register of the caller.
            self.set("print entry-values", "no")
            # On Linux, GDB reads registers in longjmp and in the dynamic loader.
            # But with no OS, it takes SPARC V9 for 32 bits.
            osabi = (gdb.execute("show osabi", to_string=True) or "").split("\n")[0]
            architecture = gdb.selected_inferior().architecture().name()
            if "none" not in osabi and not architecture.startswith("sparc:v9"):
                gdb.execute("nosharedlibrary", to_string=True)
                self.set("osabi", "none")
                gdb.execute("sharedlibrary", to_string=True)
        if isa in ("a32", "t32"):
            # For code with no symbols; the flag that GDB would look at is not known.
            self.set("arm fallback-mode", "thumb" if isa == "t32" else "arm")
        if self.libraries not in ("", libraries):
            gdb.execute("sharedlibrary", to_string=True)
        if self.memory != memory:
            # GDB now reads which memory is known, and shows the rest as <unavailable>.
            gdb.execute("tfind none", to_string=True)
            gdb.execute("tfind 0", to_string=True)
        self.libraries, self.memory = libraries, memory

    def after_thread(self) -> None:
        if self.is_active() and gdb.selected_thread() is not self.thread:
            self.stopped()

    def disconnected(self, event: Any) -> None:
        if event.connection is not self.stub:
            return
        self.stub = None
        self.libraries = self.memory = ""
        self.lends_btrace = False
        while self.saved:
            name, value = self.saved.popitem()
            try:
                gdb.execute(f"set {name} {value}", to_string=True)
            except gdb.error:
                pass  # with no target, GDB turns scheduler locking off by itself

    def before_move(self, command: str) -> None:
        if not self.is_active():
            return
        self.return_btrace()
        self.drop_last_instruction()
        is_in_reverse = gdb.parameter("exec-direction") == "reverse"
        # reverse-finish runs finish, with no sign of the direction.
        was_reversing = self.is_reversing
        self.is_reversing = command == "reverse-finish" and not is_in_reverse
        if was_reversing:
            return
        backward = command.startswith("reverse") or is_in_reverse
        if backward:
            self.fetch_btrace()
        if backward and command.endswith(("step", "next", "nexti")):
            innermost = self.frame(0)
            self.stepping_in = innermost.identity if innermost else None
        frame = gdb.selected_frame()
        if not command.endswith("finish") or frame.type() == gdb.INLINE_FRAME:
            return
        if self.gdb_replays():
            if not backward:
                self.stop_short_of_return(frame)
            return
        place = f"{gdb.selected_thread().ptid[1]:x}:{self.level(frame):x}"
        function = frame.function()
        if not backward:
            self.ask(f"finish:{place}")
        elif function is not None:
            entry = int(function.value().address)
            if entry not in self.breakpoints():
                self.ask(f"reverse-finish:{place}:{entry:x}")

    def stop_short_of_return(self, frame: gdb.Frame) -> None:
        """If GDB's own replay reached the caller in finish, it would take zero for the result."""
        caller = frame.older()
        while caller is not None and caller.type() == gdb.TAILCALL_FRAME:
            caller = caller.older()
        if caller is None:
            return
        recording: Any = gdb.current_recording()
        here = recording.replay_position.number
        level = None
        for segment in recording.function_call_history:
            last = segment.instructions[-1]
            if last.number < here:
                continue
            if level is None:
                level = segment.level - self.level(caller)
            elif segment.level <= level:
                last = recording.instruction_history[segment.instructions[0].number - 2]
                break
        if last.number == here and here > 1:
            # A breakpoint where a move begins is passed.
            gdb.execute(f"record goto {here - 1}", to_string=True)
            if frame.is_valid():
                frame.select()
        self.last_instruction = UnspoolLastInstruction(last)

    def drop_last_instruction(self) -> None:
        if self.last_instruction is not None and self.last_instruction.is_valid():
            self.last_instruction.delete()
        self.last_instruction = None

    def after_finish(self) -> None:
        if self.last_instruction is None or gdb.selected_thread().is_running():
            return
        is_there = self.last_instruction.stop()
        self.drop_last_instruction()
        if is_there:
            gdb.execute("stepi")

    def is_placeholder(self, value: gdb.Value) -> bool:
        """Whether it points into the room that stands for every frame."""
        if not self.is_active() or value.type.strip_typedefs().code != gdb.TYPE_CODE_PTR:
            return False
        try:
            return abs(int(value) - self.stack) < self.STACK_ROOM
        except gdb.error:
            return False

    def placeholder(self) -> gdb.Value:
        return gdb.Value(self.stack).cast(gdb.lookup_type("void").pointer())

    @staticmethod
    def breakpoints() -> list[int]:
        points: Iterable[Any] = gdb.breakpoints()
        return [at.address for point in points if point.enabled for at in point.locations]

    def before_history(self) -> None:
        if self.is_active() and gdb.current_recording() is None:
            gdb.execute("record btrace bts", to_string=True)
            self.lends_btrace = True
        self.fetch_btrace()

    def fetch_btrace(self) -> None:
        """In a trace frame GDB has no cache, and would ask for the code byte by byte."""
        if not self.is_active() or gdb.current_recording() is None or self.gdb_replays():
            return
        if self.is_busy:
            return
        selected = gdb.selected_frame()
        self.is_busy = True
        try:
            gdb.execute("tfind none", to_string=True)
            gdb.execute("info record", to_string=True)
        finally:
            self.is_busy = False
            gdb.execute("tfind 0", to_string=True)
        if selected.is_valid():
            selected.select()

    def return_btrace(self) -> None:
        """Moves go to the stub again, unless the user has gone to a place in the history."""
        if self.lends_btrace and not self.gdb_replays():
            self.lends_btrace = False
            if gdb.current_recording() is not None:
                self.is_busy = True
                gdb.execute("record stop", to_string=True)
                self.is_busy = False

    def refresh(self) -> None:
        """The place may have changed without a move."""
        if not self.is_active() or self.is_busy:
            return
        self.return_btrace()
        before = gdb.newest_frame().pc()
        gdb.execute("maintenance flush register-cache", to_string=True)
        gdb.invalidate_cached_frames()
        self.stopped()
        if gdb.newest_frame().pc() != before:
            gdb.execute("frame")


class UnspoolUnwinder(Unwinder):  # type: ignore[misc]
    def __init__(self, replay: UnspoolReplay) -> None:
        super().__init__("unspool")
        self.replay = replay
        self.level = 0
        self.is_past_end = False

    def __call__(self, pending_frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if not self.replay.is_active():
            return None
        # GDB asks in order. Only the innermost frame's registers come from the stub.
        pc = pending_frame.read_register("pc")
        if not pending_frame.read_register("sp").is_optimized_out:
            self.level = self.replay.level_to_step_over(int(pc))
        elif not self.is_past_end:
            self.level += 1
        frame = self.replay.frame(self.level)
        if frame is None:
            return None
        mask = (1 << 8 * pc.type.sizeof) - 1

        def address(number: int) -> gdb.Value:
            return gdb.Value(number & mask).cast(pc.type)

        info = pending_frame.create_unwind_info(
            UnspoolFrameId(
                address(self.replay.stack), address(frame.identity), address(frame.identity >> 32)
            )
        )
        # An unwinder cannot say that a frame is the last. GDB stops at one that repeats.
        self.is_past_end = frame.caller is None
        info.add_saved_register("pc", pc if frame.caller is None else address(frame.caller))
        return info


class UnspoolUnavailable:
    """Prints a placeholder."""

    def to_string(self) -> str:
        return "<unavailable>"


@dataclass
class UnspoolVariable:
    """To GDB, what an unwinder leaves out was optimized out. In a replay it is just not known."""

    variable: Any
    frame: gdb.Frame
    replay: UnspoolReplay

    def symbol(self) -> Any:
        return self.variable.symbol()

    def value(self) -> gdb.Value | None:
        try:
            is_lost = self.frame.read_var(self.symbol()).is_optimized_out
        except gdb.error as error:
            is_lost = "optimized out" in str(error)
        return self.replay.placeholder() if is_lost else None


class UnspoolDecorator(FrameDecorator):  # type: ignore[misc]
    """Says what came between a frame and the one inside it."""

    def __init__(
        self, base: FrameDecorator, frame: UnspoolFrame | None, replay: UnspoolReplay
    ) -> None:
        super().__init__(base)
        self.replay = replay
        self.note = ""
        self.place: gdb.Symtab_and_line | None = None
        if frame and frame.exception:
            self.note = f" [interrupted by {frame.exception.strip('[]')}]"
            # GDB takes an outer frame's address for a return address, and looks just before it.
            self.place = gdb.find_pc_line(self.address())
        elif frame and frame.follows_hole:
            self.note = " [through code that was not traced]"

    def function(self) -> str:
        name = super().function()
        block = gdb.block_for_pc(self.address()) if self.place and self.place.symtab else None
        while block is not None and block.function is None:
            block = block.superblock
        if block is not None and block.function is not None:
            name = block.function.print_name
        if not isinstance(name, str):
            name = self.inferior_frame().name() or "??"
        return f"{name}{self.note}"

    def variables(self, found: Iterable[Any] | None) -> list[UnspoolVariable]:
        return [UnspoolVariable(each, self.inferior_frame(), self.replay) for each in found or ()]

    def frame_args(self) -> list[UnspoolVariable]:
        return self.variables(super().frame_args())

    def frame_locals(self) -> list[UnspoolVariable]:
        return self.variables(super().frame_locals())

    def line(self) -> int | None:
        return self.place.line if self.place and self.place.symtab else super().line()

    def filename(self) -> str | None:
        if self.place and self.place.symtab:
            return self.place.symtab.filename
        name: str | None = super().filename()
        return name


class UnspoolFilter:
    name = "unspool"
    priority = 100

    def __init__(self, replay: UnspoolReplay) -> None:
        self.replay = replay
        self.wanted = True

    @property
    def enabled(self) -> bool:
        return self.wanted and self.replay.is_active()

    @enabled.setter
    def enabled(self, wanted: bool) -> None:
        self.wanted = wanted

    def filter(self, frames: Iterable[FrameDecorator]) -> Iterator[FrameDecorator]:
        level = 0
        frame = None
        for decorator in frames:
            is_first_of_level = frame is None
            frame = frame or self.replay.frame(level)
            yield UnspoolDecorator(decorator, frame if is_first_of_level else None, self.replay)
            if decorator.inferior_frame().type() != gdb.INLINE_FRAME:
                if frame and frame.out_of_reach:
                    gdb.write("(Outer frames are further back: `monitor reach all` finds them.)\n")
                level, frame = level + 1, None


def unspool_install() -> UnspoolReplay:
    replay = UnspoolReplay()
    register_unwinder(None, UnspoolUnwinder(replay), replace=True)
    gdb.frame_filters["unspool"] = UnspoolFilter(replay)  # type: ignore[attr-defined]
    gdb.pretty_printers.append(
        lambda value: UnspoolUnavailable() if replay.is_placeholder(value) else None
    )
    gdb.events.stop.connect(replay.stopped)
    gdb.events.connection_removed.connect(replay.disconnected)  # type: ignore[attr-defined]

    moves = [*replay.MOVES, *(f"reverse-{move}" for move in replay.MOVES), "until", "advance"]
    hooks = {f"hook-{move}": f"before_move('{move}')" for move in moves}
    hooks["record hook-instruction-history"] = "before_history()"
    hooks["record hook-function-call-history"] = "before_history()"
    hooks["record hook-goto"] = hooks["info hook-record"] = "fetch_btrace()"
    hooks["hookpost-monitor"] = hooks["record hookpost-stop"] = "refresh()"
    hooks["hookpost-finish"] = "after_finish()"
    hooks["hookpost-thread"] = "after_thread()"
    for hook, call in hooks.items():
        gdb.execute(f"define {hook}\npython unspool_replay.{call}\nend")
    replay.stopped()
    return replay


if "unspool_replay" not in globals():
    unspool_replay = unspool_install()
