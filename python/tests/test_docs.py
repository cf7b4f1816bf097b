import doctest

import pytest


@pytest.mark.parametrize("path", ["docs/python.md", "docs/training.md"])
def test_the_examples_of_the_manual_run(path):
    with open(path) as page:
        text = page.read().replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, path, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert results.attempted > 10 and results.failed == 0
