import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnpl
from bnpl.binding.evaluate import Grid, evaluate
from bnpl.errors import Source
from bnpl.resources import standard_models
from bnpl.syntax.parser import parse
from bnpl.syntax.tree import Name
from bnpl.syntax.walk import descendants

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

arithmetic = st.recursive(
    st.sampled_from(["2.0", "0.5", "3.", "1e-1", "a"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*/"), inner).map(" ".join),
        inner.map("({})".format),
        inner.map("-{}".format),
        inner.map("abs({}) ^ -2".format),
        st.tuples(inner, inner, inner).map(lambda parts: "({} if {} < 1 else {})".format(*parts)),
    ),
    max_leaves=8,
)


def program(text):
    return parse(Source("m", text))


@seeded
@given(arithmetic)
def test_precedence_is_pythons(text):
    with contextlib.suppress(ZeroDivisionError):
        expected = eval(text.replace("^", "**"), {"a": 1.5})
        (statement,) = program(f"param x = {text}")
        assert evaluate(statement.value, Grid({"a": np.array(1.5)}))[0] == pytest.approx(expected)
        assert all(node.span.text == node.name for node in descendants(statement) if isinstance(node, Name))


@seeded
@given(st.sampled_from(sorted(standard_models())), st.data())
def test_a_damaged_model_gives_a_bnpl_error_or_a_plan(name, data):
    words = standard_models()[name].read_text().replace("[", " [ ").replace("]", " ] ").replace("(", " ( ").split(" ")
    for _ in range(data.draw(st.integers(1, 2))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(st.sampled_from([*words, "", "0", "*", "\n"]))
    try:
        assert bnpl.compile(" ".join(words)).plan({}).story.written
    except bnpl.ModelError as error:
        assert "^" in str(error).splitlines()[-1]


def test_layout_makes_no_difference():
    plain = program("x[t] ~ Normal(0, 1) for t in 1..T")
    assert program("\n# note\nx[t] ~ Normal(0,\n1)  # note\n\n\tfor t in 1 .. T\r\n") == plain


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("param a = " + "(" * 5000 + "1" + ")" * 5000, "nested"),
        ("param a = " + "-" * 5000 + "b", "nested"),
        ("param a = 1" + " + 1" * 5000, "nested"),
        ("# " + "x" * 100_000, "longer than the limit"),
        (
            "d0 = 1\n" + "".join(f"d{n + 1} = d{n} + d{n}\n" for n in range(60)) + "x ~ Normal(d60, 1)",
            "more than 5,000 parts",
        ),
        ("d0 = 1\n" + "".join(f"d{n + 1} = exp(d{n})\n" for n in range(900)) + "x ~ Normal(d900, 1)", "nested"),
    ],
    ids=range(6),
)
def test_limits(text, fault):
    with pytest.raises(bnpl.BnplError, match=fault):
        bnpl.compile(text).plan({})
