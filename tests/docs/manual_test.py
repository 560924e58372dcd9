"""Holds the manual and --help to what the command does. ctest sets UNSPOOL to its path."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pages

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = "samples/queens"
PAGES = {
    path: path.read_text()
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "samples/*.md")
    for path in sorted(ROOT.glob(pattern))
}
INSTALLED = ("README.md", "CHANGELOG.md", "docs", "examples", "samples")
SOCKET = re.compile(r"\b(tcp|unix|listen):\S*")


def run(arguments: list[str], directory: Path) -> tuple[int, str]:
    """The status, and both streams. A socket's address becomes the name of no file."""
    done = subprocess.run(
        [os.environ["UNSPOOL"], *(SOCKET.sub("absent", word) for word in arguments)],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=60,
        check=False,
    )
    return done.returncode, done.stdout.decode(errors="replace")


@cache
def help_of(*command: str) -> str:
    status, text = run([*command, "--help"], ROOT)
    assert status == 0, text
    return text


def commands() -> list[str]:
    return re.findall(r"(?m)^  (\w+)", help_of().partition("Commands:")[2])


def examples_in_help(command: str) -> Iterator[list[str]]:
    for line in help_of(command).partition("Examples:")[2].splitlines():
        yield from pages.invocations(line)


def prepare(arguments: list[str], directory: Path) -> list[str]:
    """Makes an example harmless: it listens nowhere, and starts no other program.

    The sample stands in for its bare trace and its code, since settings are checked only once those
    are open.
    """
    kept: list[str] = []
    words = iter(arguments)
    for word in words:
        if word in ("--listen", "--gdb") and word in help_of(arguments[0]):
            next(words)
        elif word == "--":
            return [*kept, word, "./absent"]
        elif word == "--source-root":
            kept += [word, str(directory)]
            next(words)
        elif word == "--elf":
            kept += [word, re.sub(r"^[^@]*", str(ROOT / SAMPLE / "queens"), next(words))]
        else:
            kept.append(word)
            if re.fullmatch(r"\w+\.(bin|pt)", word):
                shutil.copy(ROOT / SAMPLE / "trace.bin", directory / word)
    return kept


def refusal(arguments: list[str]) -> str | None:
    """Why the command does not accept these. That it cannot use the input is expected."""
    with tempfile.TemporaryDirectory() as name:
        status, output = run(prepare(arguments, Path(name)), Path(name))
    accepted = status in (0, 1) and "has no setting" not in output
    return None if accepted else f"status {status}: {output}"


class Commands(unittest.TestCase):
    def test_those_on_the_sample_run_and_show_their_output(self) -> None:
        """So do those after them in a block, which may use what they wrote."""
        compared = 0
        for path, page in PAGES.items():
            for block in pages.blocks(page):
                while block and SAMPLE not in block[0].line:
                    del block[0]
                if block:
                    with self.subTest(page=path.name, block=block[0].line):
                        compared += self.run_block(block)
        self.assertGreaterEqual(compared, 10)

    def run_block(self, block: list[pages.Example]) -> int:
        directory = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        shutil.copytree(ROOT / SAMPLE, directory / SAMPLE)
        compared = 0
        for example in block:
            for arguments in pages.invocations(example.line):
                status, output = run(arguments, directory)
                self.assertEqual(status, 0, f"{example.line}\n{output}")
                if any(example.output):
                    output = output.replace(str(directory), "/src/unspool")
                    self.assertTrue(pages.shows(example.output, output), output[:4000])
                    compared += 1
        return compared

    def test_all_others_are_accepted(self) -> None:
        found = {tuple(each): "--help" for name in commands() for each in examples_in_help(name)}
        for path, page in PAGES.items():
            lines = [example.line for block in pages.blocks(page) for example in block]
            for line in lines + pages.spans(page):
                found |= {tuple(each): path.name for each in pages.invocations(line)}
        self.assertGreaterEqual(len(found), 100)
        for words, where in found.items():
            if words[0] == "COMMAND":
                continue
            is_only_named = len(words) == (2 if words[0] == "compat" else 1)
            with self.subTest(page=where, line=" ".join(words)):
                self.assertIsNone(refusal([*words, "--help"] if is_only_named else list(words)))

    def test_a_wrong_line_would_be_noticed(self) -> None:
        for line in (
            "unspool unwind perf.data",
            "cat swo.bin | unspool decode - --protocl itm",
            "A=1 unspool profile perf.data --format lcov  # not one of its formats",
            "unspool decode etb.bin --protocol etm4 --elf app --set ETMCR=1",
            "gdb -ex 'target remote | unspool replay perf.data --strict'",
        ):
            (arguments,) = pages.invocations(line)
            self.assertIsNotNone(refusal(arguments), line)
        self.assertTrue(pages.shows(["a", "  ...", "d"], "a\nb\nc\nd\n"))
        self.assertFalse(pages.shows(["a", "b"], "a\nb\nc\n"))


class Reference(unittest.TestCase):
    def test_help_has_an_example_of_each_command(self) -> None:
        self.assertIn("decode", commands())
        for name in commands():
            self.assertIn(name, [arguments[0] for arguments in examples_in_help(name)])

    def test_help_is_a_command_too(self) -> None:
        self.assertEqual(run(["help"], ROOT), (0, help_of()))
        self.assertEqual(run(["help", "decode"], ROOT), (0, help_of("decode")))

    def test_help_and_manual_have_each_protocol_and_framing(self) -> None:
        for page, wrong in (("support.md", "x"), ("coresight.md", "etm4 --framing x")):
            _, message = run(f"decode {SAMPLE}/trace.bin --protocol {wrong}".split(), ROOT)
            (known,) = re.findall(r"use one of (.*)", message)
            self.assertIn(f": {known}\n", help_of("decode"))
            spans = pages.spans(PAGES[ROOT / "docs" / page])
            self.assertEqual(set(known.split(", ")) - set(spans), set())

    def test_it_names_each_command_option_and_format(self) -> None:
        code = " ".join(pages.spans(PAGES[ROOT / "docs/commands.md"]))
        named = set(re.findall(r"[\w.-]+", code))
        for name in commands():
            text = help_of(name)
            options = ",".join(re.findall(r"(?m)^  (-\S+)", text)).split(",")
            formats = "".join(re.findall(r"--format NAME .*: (.*)", text))
            words = {name, *options, *re.findall(r"[\w.-]+", formats.replace("(the default)", ""))}
            with self.subTest(command=name):
                self.assertEqual(words - named, set())

    def test_links_resolve_where_it_is_installed_too(self) -> None:
        for path, page in PAGES.items():
            for link in pages.relative_links(page):
                file, _, anchor = link.partition("#")
                target = (path.parent / file).resolve() if file else path
                with self.subTest(page=path.name, link=link):
                    self.assertTrue(target.exists())
                    self.assertIn(target.relative_to(ROOT).parts[0], INSTALLED)
                    if anchor:
                        self.assertIn(anchor, pages.anchors(target.read_text()))

    def test_paths_in_the_source_exist(self) -> None:
        in_source = re.compile(r"(src|include|tests|fuzz|bench)/[a-z\d_./-]+")
        for path, page in PAGES.items():
            for span in filter(in_source.fullmatch, pages.spans(page)):
                with self.subTest(page=path.name, path=span):
                    self.assertTrue((ROOT / span).exists())

    def test_the_readme_lists_each_page(self) -> None:
        links = pages.relative_links(PAGES[ROOT / "README.md"])
        linked = {link.partition("#")[0] for link in links}
        self.assertEqual({f"docs/{path.name}" for path in ROOT.glob("docs/*.md")} - linked, set())


if __name__ == "__main__":
    unittest.main()
