"""Runs the code in the docs. A comment such as `prints 9` says what a program must print."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["WEFT_BUILD_DIR"]).resolve()


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return found


def promised(code):
    return re.search(r"prints ([\d, ]*\d)", code)[1]


def test_python_page():
    exec("\n".join(blocks("docs/python.md", "python")), {})


@pytest.mark.parametrize(("language", "compiler", "standard"), [("c", "cc", "c99"), ("cpp", "c++", "c++17")])
def test_embedding_page(tmp_path, language, compiler, standard):
    for code in blocks("docs/embedding.md", language):
        source, program = tmp_path / f"main.{language}", tmp_path / "main"
        source.write_text(code)
        flags = [f"-std={standard}", "-Wall", "-pedantic", "-Werror", f"-I{ROOT}/include"]
        link = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lweft"]
        subprocess.run([compiler, *flags, source, *link, "-o", program], check=True)
        assert subprocess.check_output([program], text=True).strip() == promised(code)


def test_plugins_page(tmp_path):
    (tmp_path / "hold.c").write_text(blocks("docs/plugins.md", "c")[0])
    (tmp_path / "hold.json").write_text(blocks("docs/plugins.md", "json")[0])
    commands = blocks("docs/plugins.md", "sh")[0]
    in_place = commands.replace("$(pkg-config --cflags weft)", f"-I'{ROOT}/include'")
    environment = {**os.environ, "PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    printed = subprocess.check_output(["sh", "-ec", in_place], cwd=tmp_path, env=environment, text=True)
    assert promised(commands) in printed


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
