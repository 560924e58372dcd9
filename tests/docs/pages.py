"""Finds the commands, their shown output, the links and the anchors in Markdown pages."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n+)+")
PROGRAM = re.compile(r"(\S*/)?unspool")


@dataclass
class Example:
    """A line for the shell. After a `$ ` prompt, the lines up to the next are its output."""

    line: str
    output: list[str] = field(default_factory=list)


def prose(page: str) -> str:
    return INDENTED.sub("", FENCED.sub("", page))


def blocks(page: str) -> Iterator[list[Example]]:
    texts = [text for language, text in FENCED.findall(page) if language in ("", "sh")]
    for text in INDENTED.findall(FENCED.sub("", page)):
        texts.append(re.sub(r"(?m)^ {4}", "", text))
    for text in texts:
        lines = text.replace("\\\n", " ").rstrip().split("\n")
        examples: list[Example] = []
        for line in lines:
            if line.startswith("$ ") or not lines[0].startswith("$ "):
                examples.append(Example(line.removeprefix("$ ")))
            else:
                examples[-1].output.append(line)
        yield examples


def spans(page: str) -> list[str]:
    """The code in running text and in tables."""
    return [span.replace("\\|", "|") for span in re.findall(r"`([^`]+)`", prose(page))]


def invocations(line: str) -> Iterator[list[str]]:
    """The arguments of each `unspool` in a line for the shell, or in a pipe given to GDB."""
    if "unspool " not in line:
        return
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for _, group in groupby(lexer, lambda word: word in ("|", "&", "&&", ";", ">", ">>")):
        words = list(group)
        while words and re.match(r"\w+=", words[0]):
            del words[0]
        if len(words) > 1 and PROGRAM.fullmatch(words[0]):
            yield words[1:]
        for word in words:
            if "| unspool " in word:
                yield from invocations(word)


def shows(shown: list[str], output: str) -> bool:
    """A line of `...` stands for any lines."""
    lines = "\n".join(shown).rstrip().split("\n")
    parts = [r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line + "\n") for line in lines]
    return re.fullmatch("".join(parts), output) is not None


def relative_links(page: str) -> list[str]:
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))


def anchors(page: str) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
