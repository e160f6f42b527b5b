"""LIBSVM's own solver behind the same interface as ours."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from speakerid.errors import InputError, import_extra
from speakerid.svm import checks
from speakerid.svm.solver import Solver
from speakerid.svm.table import Machine, Reals


@dataclass(kw_only=True, eq=False)
class LibsvmSolver(Solver):
    """A one-vs-one RBF-SVM trained by libsvm-official, which the extra ``libsvm`` installs.

    The arguments are those of ``SVC``. LIBSVM weighs classes but not single rows.
    """

    tol: float = 1e-3
    cache_size: float = 200

    def check_settings(self) -> None:
        super().check_settings()
        checks.positive("tol", self.tol)
        checks.positive("cache_size", self.cache_size)
        import_extra("libsvm.svmutil", "libsvm")

    def _train_machine(self, X: Reals, signs: Reals, weights: Reals, gamma: float) -> Machine:
        libsvm = import_extra("libsvm.svmutil", "libsvm")
        first, second = weights[0], weights[-1]
        if (weights != np.where(signs > 0, first, second)).any():
            raise InputError("LIBSVM does not support sample_weight: use class_weight, or SVC.")
        options = (
            f"-q -c {self.C} -g {gamma} -e {self.tol} -m {self.cache_size} "
            f"-w1 {first} -w-1 {second}"
        )
        model = libsvm.svm_train(signs, csr_matrix(X), options)
        coef = np.zeros(len(signs))
        coef[np.array(model.get_sv_indices(), np.intp) - 1] = np.ravel(model.get_sv_coef())
        return Machine(coef, -model.rho[0])
