from contextlib import ExitStack

import pytest

from tests.connectors.inputs.declared import Declared


@pytest.fixture
def declare(root):
    """Gives the project one input, called "source", and opens it."""
    with ExitStack() as stack:
        yield lambda kind, **settings: Declared(stack, root, kind, settings)
