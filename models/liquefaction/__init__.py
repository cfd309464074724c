"""Regressions of settlement by liquefaction, with intervals. Any numeric table works.

Each estimator takes standardised features. Its `predict(X, return_std=True)` also gives the scale
of a new measurement round the prediction, as Student's t with `dof_` degrees of freedom.
"""
