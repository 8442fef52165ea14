"""With this folder on Python's path, `onnxruntime` is installed, and is `weft.onnxruntime`."""
