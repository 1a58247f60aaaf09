"""Parts that several plugins share. It offers no method itself; import from its modules.

`functions` has pieces of losses, `heads` several classifiers side by side, `sharpness` the sharpness-aware update,
`teacher` a second set of weights, `bank` a memory of the target's features, `modes` the contexts that extra forward
passes need, and `evidence` LogME and the proxy A-distance.
"""
