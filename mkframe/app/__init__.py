"""The web page and the web service. They parse a request, call a workflow, and show the result."""

import importlib.util

from mkframe.errors import MkframeError

if not all(map(importlib.util.find_spec, ("fastapi_offline", "python_multipart", "uvicorn"))):
    raise MkframeError("`label` and `serve` need an extra. Run: pip install 'mkframe[app]'")
