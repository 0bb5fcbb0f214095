import pytest

import morphnmt
from morphnmt.cli.main import COMMANDS

from support.commands import run_command


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_own_short_help(capsys, command):
    run_command(command, "--help")
    text = capsys.readouterr().out
    assert f"morphnmt {command}" in text.splitlines()[0] and text.count("\n") < 35
    assert "repeat this option" not in text
    assert ("--beam_size" in text) == (command == "translate")


def test_package_lists_its_whole_api():
    expected_names = {"prepare", "train", "evaluate", "run_experiment", "Translator", "Pipeline"}
    assert expected_names <= set(dir(morphnmt))


def test_version_is_printed(capsys):
    run_command("--version")
    assert capsys.readouterr().out == f"morphnmt {morphnmt.__version__}\n"
