from mkframe.api import Proposer
class JumpingWindow(Proposer):
    name = "jumping-window"
    def propose(self, view, classes, keep, state): return {}
