"""Parts that several methods share. It offers no method itself; import from its modules.

`sharpness` has the sharpness-aware update, `teacher` a second set of weights, `bank` a memory of the target's
features, and `modes` the contexts that such extra forward passes need.
"""
