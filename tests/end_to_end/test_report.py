import os
import subprocess
from pathlib import Path

from probeaudit import Result
from probeaudit.report.terminal import print_claims
from tests.programs import program

MARKUP = "<img src=x onerror=\"document.title='ran'\">[red]\x1b[2J"


def marked_up():
    result = Result.load(Path(__file__).with_name("stored") / "result-1")
    result.findings.study.title = result.findings.probe_runs[0].data.classes[0].label = MARKUP
    result.claims[0].statement = result.claims[1].limits[0] = MARKUP
    return result


def test_a_browser_shows_the_claims_and_markup_stays_text(tmp_path):
    result = marked_up()
    result.save(tmp_path)
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    page = subprocess.run(
        [
            *(program("chromium"), "--headless", "--no-first-run", f"--user-data-dir={tmp_path}/profile"),
            *(f"--disable-{feature}" for feature in quiet),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            *("--dump-dom", (tmp_path / "report.html").as_uri()),
        ],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    ).stdout
    assert result.claims[2].statement in page
    assert "<img" not in page
    assert page.count("&lt;img src=x") == 5


def test_markup_stays_text_in_the_terminal(capsys):
    print_claims(marked_up().claims)
    out = capsys.readouterr().out
    assert "[red]\\x1b[2J" in out
    assert "\x1b" not in out
