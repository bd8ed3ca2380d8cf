import shlex
import termios

import pytest

from tests.cli.processes import KUIPER

RUN = f"{shlex.join(KUIPER)} run --idle-timeout 1s --"
ECHOER = """sh -c 'echo "ready"$?; while read word; do echo "got $word"; done'"""


@pytest.fixture
def shell(processes):
    screen = processes.on_terminal(["bash", "--norc", "--noediting", "-i"], PS1="prompt> ", HISTFILE="")
    screen.expect("prompt> ")
    return screen


def converse(shell, word):
    shell.type(f"{word}\n")
    shell.expect(f"got {word}")


def test_a_command_reads_the_keyboard_and_obeys_ctrl_z_and_ctrl_c(shell, acme):
    shell.type(f"{RUN} {ECHOER}\n")
    shell.expect("ready0")
    converse(shell, "hello")
    shell.type("\x1a")
    assert "Stopped" in shell.expect("prompt> ")
    shell.type("fg\n")
    converse(shell, "again")
    shell.type("\x03")
    assert "is released" in shell.expect("prompt> ")
    shell.type("echo status $?\n")
    shell.expect("status 130")
    assert [session["releaseReason"] for session in acme.owner.list("/v1/sessions")] == ["requested"]


def test_a_command_in_a_pipeline_gets_the_keyboard_when_it_reads(shell):
    shell.type(f"{RUN} {ECHOER} | cat\n")
    shell.expect("ready0")
    converse(shell, "hello")
    shell.type("\x04")
    assert "is released" in shell.expect("prompt> ")


def test_the_terminal_works_again_after_kuiper_ends_a_command(processes, acme):
    script = f"""{RUN} sh -c 'stty raw -echo; echo ready; sleep 300'; read word; echo "got $word"; read _"""
    screen = processes.on_terminal(["sh", "-c", script])
    screen.expect("ready")
    [session] = acme.owner.list("/v1/sessions")
    acme.owner.post(f"/v1/sessions/{session['id']}/release")
    screen.expect("somebody released it")
    assert termios.tcgetattr(screen.fd)[3] & termios.ECHO
    converse(screen, "hello")


def test_a_background_job_that_waits_for_the_keyboard_can_be_killed(shell, acme):
    shell.type(f"set -b; {RUN} cat &\n")
    shell.expect("Stopped")
    shell.type("kill %1\n")
    shell.expect("is released")
    assert [session["releaseReason"] for session in acme.owner.list("/v1/sessions")] == ["requested"]
