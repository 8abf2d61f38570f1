import contextlib
import gc
import sys
import types
import weakref

import pytest

from estimators.compat import patches

WHY = {"group": "runner", "reason": "A test needs it."}


@pytest.fixture(autouse=True)
def own_register(monkeypatch):
    monkeypatch.setattr(patches, "_register", {})


@pytest.fixture
def module():
    made = types.ModuleType("foreign")
    made.double = lambda x: 2 * x
    return made


def add_one(module, reason):
    inner = module.double
    patches.replace(module, "double", lambda x: inner(x) + 1, group="speed", reason=reason)


def test_a_patch_is_recorded_and_applied_once(module):
    original = module.double
    add_one(module, "Why.")
    add_one(module, "Why.")
    assert module.double(5) == 11
    (patch,) = patches.applied()
    assert (patch.target, patch.group, patch.reason) == ("foreign.double", "speed", "Why.")
    assert patch.original is original


def test_patches_with_different_reasons_stack(module):
    add_one(module, "One.")
    add_one(module, "Two.")
    assert module.double(5) == 12


def test_a_renamed_target_is_an_error(module):
    with pytest.raises(AttributeError, match="triple"):
        patches.replace(module, "triple", 1, **WHY)
    with pytest.raises(AttributeError, match="triple"), patches.replaced(module, "triple", 1, **WHY):
        pass
    assert not patches.applied()


def test_a_block_puts_back_what_was_stored_even_after_an_error():
    class Base:
        @staticmethod
        def name():
            return "base"

    class Derived(Base):
        pass

    for owner in (Base, Derived, Derived()):
        before = dict(vars(owner))
        with contextlib.suppress(KeyError), patches.replaced(owner, "name", 1, **WHY):
            with patches.replaced(owner, "name", 2, **WHY):
                assert owner.name == 2
            assert owner.name == 1
            raise KeyError
        assert dict(vars(owner)) == before


def test_the_register_keeps_no_instance_alive():
    class Session:
        def run(self):
            pass

    session = Session()
    for _ in range(2):
        patches.replace(session, "run", session.run, **WHY)
    alive = weakref.ref(session)
    del session
    gc.collect()
    assert alive() is None
    assert len(patches.applied()) == 1


def test_only_what_is_missing_is_supplied_or_provided(module, monkeypatch):
    module.__path__ = []
    monkeypatch.setitem(sys.modules, "foreign", module)
    patches.supply(module, "double", None)
    patches.supply(module, "half", 0.5)
    patches.provide("json.decoder", module)
    patches.provide("foreign.old", types)
    assert (module.double(1), module.half, sys.modules.pop("foreign.old")) == (2, 0.5, types)
    assert [patch.target for patch in patches.applied()] == ["foreign.half", "foreign.old"]
