import html
import re

import pytest
from markdown_it import MarkdownIt

from deskspec.codegen.emit import reference
from tests.publish.publishing import NAMES, emitted, modules_of, spec_of, taking

AWKWARD = [
    'A "quote", a | pipe, a back\\slash and both: \\| \\',
    "{braces} {{ doubled }} {% raw %} $x$",
    "<b>tags</b> <!-- and --> <https://example.com> &amp; &#65;",
    "# *stars* _under_ __lines__ snake_case ~~gone~~ [a](b) ![c](d)",
    "> a lone ` tick",
    "---",
]


def rendered(page):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(page)


def texts(tag, page):
    return [html.unescape(inner) for inner in re.findall(rf"<{tag}>(.*?)</{tag}>", rendered(page), re.DOTALL)]


def anchors(page):
    headings = (re.sub("<.*?>", "", heading) for heading in texts("h[1-3]", page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", NAMES)
def test_every_link_leads_to_one_heading_and_the_index_has_every_operation(name):
    pages = emitted(reference, name)
    headings = {path: anchors(page) for path, page in pages.items()}
    links = {path: re.findall(r'<a href="([^"#]*)#?([^"]*)"', rendered(page)) for path, page in pages.items()}
    for path in pages:
        for target, fragment in links[path]:
            assert (target or path) in pages
            assert not fragment or headings[target or path].count(fragment) == 1, (path, fragment)
    assert len(links["README.md"]) == sum(1 + len(module.operations) for module in modules_of(name))


def test_descriptions_stay_text(tmp_path):
    fields = {f"f{number}": {"type": "string", "description": text} for number, text in enumerate(AWKWARD)}
    page = reference.emit(spec_of(tmp_path, description="\n\n".join(AWKWARD), methods=taking(fields)))["demo.md"]
    assert set(AWKWARD) <= set(texts("p", page))
    assert texts("td", page)[3::4] == AWKWARD
    assert "<b>" not in rendered(page)


def test_code_keeps_its_pipes_and_ticks_in_a_table(tmp_path):
    fields = {"a|`b`": {"type": "string", "pattern": r"^(a|\|)$", "description": "Like `<a>|b`,\n\nbut longer."}}
    page = reference.emit(spec_of(tmp_path, methods=taking(fields)))["demo.md"]
    about = r"Like <code><a>|b</code>, but longer. Matches <code>^(a|\|)$</code>."
    assert texts("td", page) == ["<code>a|`b`</code>", "string", "", about]
