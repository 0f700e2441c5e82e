import re

from bnpl.engine.cells import family_units
from bnpl.families import families


def test_no_two_families_share_the_name_of_a_compiled_function():
    """Functions of one name that were cached by different processes would run the same code."""
    names = []
    for family in families():
        for unit in filter(None, family_units(family)):
            helpers = [cell.cell_contents for cell in unit.function.__closure__ if callable(cell.cell_contents)]
            names += [(f"{each.__module__}.{each.__qualname__}", each) for each in (unit.function, *helpers)]
    assert len(dict(names)) == len({function for _, function in names})
    assert any(re.search("add_gains.*beta", name) for name, _ in names)
