import pickle
from dataclasses import field, replace

from refimpl.immutable import immutable


@immutable
class Empty:
    pass


@immutable
class One(Empty):
    first: int


@immutable
class Two(One):
    second: str
    note: str = field(default="", compare=False, repr=False)


@immutable
class Other(One):
    pass


@immutable(eq=False)
class Unique:
    first: int


def test_values_are_equal_by_class_and_compared_fields():
    distinct = [Empty(), One(1), One(2), Other(1), Two(1, "a"), Two(1, "b"), Two(2, "a")]
    again = pickle.loads(pickle.dumps(distinct))
    assert [[a == b for a in distinct] for b in again] == [[a is b for a in distinct] for b in distinct]
    assert len({*distinct, *again, Two(1, "a", "noted")}) == len(distinct)


def test_without_eq_an_instance_equals_only_itself():
    assert len({(unique := Unique(1)), unique, Unique(1)}) == 2


def test_it_is_still_a_dataclass():
    assert repr(replace(Two(1, "a", "noted"), second="b")) == "Two(first=1, second='b')"
