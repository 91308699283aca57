from scripts.interface import PROMISED, interface


def test_the_interface_is_the_promised_one():
    promised, today = set(PROMISED.read_text().splitlines()), interface()
    assert not promised - today, "a released program may use these"
    assert not today - promised, "run `make stubs` to promise these too"
