import pytest

from fairdraw.errors import SetupError
from fairdraw.settings import Settings, load_settings


def test_a_choice_beats_the_environment_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("FAIRDRAW_POOL_SIZE", " 20 ")
    monkeypatch.setenv("FAIRDRAW_QUEUE_MAX", "30")
    monkeypatch.setenv("FAIRDRAW_DATABASE_URL", "")
    assert load_settings(queue_max=5, pool_size=None) == Settings(pool_size=20, queue_max=5)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("FAIRDRAW_POOL_SIZE", "many"), ("FAIRDRAW_QUEUE_MAX", "0"), ("FAIRDRAW_LOG_LEVEL", "loud")],
)
def test_a_bad_value_names_its_variable(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(SetupError, match=f"{variable}.*unset it"):
        load_settings()


def test_settings_never_print_a_password():
    settings = load_settings(database_url="postgresql://ann:hunter2@127.0.0.1/shop")
    assert "hunter2" not in f"{settings} {settings!r}"
