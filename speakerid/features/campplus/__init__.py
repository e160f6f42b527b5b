"""CAM++, the default encoder, compiled for x86 processors: a third of ONNX Runtime's time.

``graph`` reads the layers from the ONNX file, ``network`` packs their weights and lays a window's
work out as ``operations``, ``kernels`` and ``ir`` make machine code for those, and ``compiled``
checks the result against ONNX Runtime, caches it and runs it.
"""
