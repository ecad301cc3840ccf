"""Every link between the pages leads somewhere."""

import re

import harness


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


class Links(harness.TestCase):
    def test_files_and_headings_exist_and_the_readme_lists_each_page(self):
        readme, pages = harness.ROOT / "README.md", sorted(harness.ROOT.glob("docs/*.md"))
        for page in readme, *pages:
            for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text()):
                name, _, anchor = link.partition("#")
                target = page.parent / name if name else page
                with self.subTest(page=page.name, link=link):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))
        listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", readme.read_text()))
        self.assertEqual(listed, {page.name for page in pages})
