from contextlib import ExitStack, closing

import pytest

from ultralytics_reid_plus.web.app import build, open_collection, serving


@pytest.fixture
def serve():
    """Serves a results folder or a gallery until the test ends, and returns the address with its token."""
    with ExitStack() as stack:

        def start(target, **options):
            collection = stack.enter_context(closing(open_collection(str(target))))
            return stack.enter_context(serving(build(collection), **options))

        yield start
