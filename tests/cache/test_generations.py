from fairdraw.cache.generations import Generations


def test_what_is_in_use_outlives_what_is_not():
    memory = Generations(10_000)
    memory.put(-1, b"idle")
    memory.put(-2, b"busy")
    for key in range(1_000):
        memory.put(key, b"stranger")
        memory.put(-2, memory.get(-2))

    assert (memory.get(-1), memory.get(-2)) == (b"", b"busy")


def test_emptied_value_hides_its_older_self():
    memory = Generations(1_000)
    memory.put(1, b"x" * 600)
    assert memory.get(1)

    memory.put(1, b"")

    assert memory.get(1) == b""
