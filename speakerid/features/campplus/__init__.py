"""CAM++, the default encoder, compiled for x86 processors: a third of ONNX Runtime's time.

``graph`` reads the layers from the ONNX file and ``weights`` packs them. ``network`` lays a
window's work out as ``operations``, for which ``kernels`` and ``ir`` make machine code.
``compiled`` checks the result against ONNX Runtime, caches it and runs it.
"""
