import numpy as np
import pytest
from sklearn.datasets import make_blobs

from speakerid.svm import LSSVC, SVC, LibSVC, SmoothSVC


@pytest.mark.parametrize("solver", [SVC, LibSVC, LSSVC, SmoothSVC])
def test_every_solver_has_one_sign_and_class_order_whatever_the_labels(solver):
    if solver is LibSVC:
        pytest.importorskip("libsvm", reason="needs the extra 'libsvm'")
    model = solver()
    for classes in (2, 3):
        X, y = make_blobs(60, centers=10 * np.eye(classes), shuffle=False, random_state=0)
        for labels in (y, classes - 1 - y):
            outputs = model.fit(X, labels).decision_function(X)
            assert list(model.classes_) == list(range(classes))
            assert np.array_equal(model.predict(X), labels)
            assert np.array_equal(outputs > 0 if classes == 2 else outputs.argmax(axis=1), labels)
