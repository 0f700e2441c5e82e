"""Each entry of invalid_programs.txt is a program, a line of dashes, and the message that it must give."""

from pathlib import Path

import pytest

import bnpl
from bnpl.sampling.mixes import choose_moves

ENTRIES = [
    each.split("\n----\n")
    for each in Path(__file__).with_name("invalid_programs.txt").read_text().strip().split("\n====\n")
]


def test_there_are_enough():
    assert len(ENTRIES) >= 40


@pytest.mark.parametrize(("program", "message"), ENTRIES, ids=range(len(ENTRIES)))
def test_message(program, message):
    with pytest.raises(bnpl.ModelError) as caught:
        choose_moves(bnpl.compile(program, "m.bnp").plan({}), None)
    assert str(caught.value) == message
