"""The web page and the web service. They parse a request, call a workflow, and show the result."""
