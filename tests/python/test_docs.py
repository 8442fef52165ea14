"""Runs the code in the docs. A comment such as `prints 9` says what a program must print."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["WEFT_BUILD_DIR"]).resolve()
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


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


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
    for path in re.findall(
        r"`(?!\S*(?:NAME|pre_emphasis))((?:base|os|ops|graph|runtime|tools|tests|cmake|examples)/[\w./-]*)[` ]",
        prose_of(page),
    ):
        assert (ROOT / path).exists() or (ROOT / "tests" / path).exists()


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


def test_the_op_reference_is_current():
    texts = (
        subprocess.check_output([BUILD / "bin/weft", "ops", "--markdown"], text=True),
        (ROOT / "docs/ops.md").read_text(),
    )
    if not (BUILD / "lib/libweft_cuda.so").exists():
        texts = [re.sub(r"Devices: .*", "", text) for text in texts]
    assert texts[0].splitlines() == texts[1].splitlines()


def test_the_picture_shows_the_current_figures():
    assert subprocess.check_output([ROOT / "tools/bench/picture"], text=True) == (ROOT / "docs/speed.svg").read_text()
