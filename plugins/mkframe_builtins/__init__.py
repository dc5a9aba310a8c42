"""The parts of the papers, as plugins that use only `mkframe.api`."""
