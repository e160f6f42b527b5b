"""Our solver for the standard SVM. It needs NumPy and Numba, but not scikit-learn.

With signed coefficients c = y * alpha, the dual problem of Cortes and Vapnik is

    maximise y'c - c'Kc / 2   subject to   sum(c) = 0,  low <= c <= high

where the box of a row is [0, cost] for y = +1 and [-cost, 0] for y = -1. Its gradient is
g = y - Kc, and c is optimal when no row that can rise has a larger g than a row that can fall.

    kernel           distances and kernel rows, in single precision
    solver, newton   SMO on one problem, and the Newton step that ends its zigzags
    decomposition    working sets, for a problem too large for its whole kernel
    warmstart        a path through rising C, each solution started from those before
    training         every pair's machine at one C and gamma
    crossvalidation  many cells on many folds; ``fold`` has one fold's held-out predictions
    prediction       weighted sums of kernel values, and the vote
    budget           tolerance, memory and threads
    simd             vector instructions for the hot loops
    svc              all this as a ``Solver``
    lockstep         the same SMO in NumPy, for jobs that take less time than loading Numba
"""
