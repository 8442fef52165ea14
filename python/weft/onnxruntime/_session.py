import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import weft
from weft.onnxruntime._binding import IOBinding
from weft.onnxruntime._enums import OrtAllocatorType, OrtMemType
from weft.onnxruntime._environment import INFO, WARNING, Defaults, log
from weft.onnxruntime._errors import error, refusal, translated
from weft.onnxruntime._metadata import ModelMetadata, NodeArg, node_arg
from weft.onnxruntime._options import (
    ProviderOptions,
    Providers,
    RunOptions,
    SessionOptions,
    chosen_providers,
    load_arguments,
)
from weft.onnxruntime._values import OrtMemoryInfo, OrtValue
from weft.onnxruntime.capi import onnxruntime_pybind11_state as raised


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,  # They steer ONNX Runtime's optimiser, and its fallback between providers.
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"cannot load a model from a {type(path_or_bytes).__name__}; expected a path or bytes")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options is a {type(sess_options).__name__}; expected SessionOptions")
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = sess_options or SessionOptions()
        self._load(chosen_providers(providers or self._sess_options._providers, provider_options))

    def _load(self, providers: ProviderOptions) -> None:
        options = self._sess_options
        # ONNX Runtime holds no run to the names of axes, which is what Weft warns of once a model is loaded.
        severity, threshold = WARNING, options.log_severity_level
        try:
            model = weft.load(
                self._model_path or self._model_bytes or b"",
                log=lambda message: log(severity, threshold, message),
                **load_arguments(options, providers),
            )
        except weft.Error as failure:
            raise translated(failure) from None
        severity = INFO
        self._model, self._providers, self._seed = model, providers, Defaults.seed
        self._idle: list[weft.Context] = []
        self._inputs_meta: list[NodeArg] = []
        self._overridable_initializers: list[NodeArg] = []
        for info, stated in zip(model.inputs, model._stated_inputs, strict=True):
            has_default = stated[1]
            arguments = self._overridable_initializers if has_default else self._inputs_meta
            arguments.append(node_arg(info, stated, options._sizes, is_input=True))
        outputs = zip(model.outputs, model._stated_outputs, strict=True)
        self._outputs_meta = [node_arg(info, stated, options._sizes, is_input=False) for info, stated in outputs]
        self._scalars = [info.name for info in model.inputs if info.shape == ()]
        self._output_names = {each.name for each in self._outputs_meta}

    def _new_context(self) -> weft.Context:
        context = self._model.context()
        context.set_seed(int.from_bytes(os.urandom(8), "little") if self._seed is None else self._seed)
        if self._seed is not None:
            self._seed = (self._seed + 1) % 2**64
        return context

    def _check_inputs(self, feed: Mapping[str, Any]) -> None:
        missing = [each.name for each in self._inputs_meta if each.name not in feed and "optional" not in each.type]
        if missing:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).") from None

    def _check_outputs(self, names: Iterable[str]) -> None:
        if isinstance(names, str):
            raise TypeError(f"the output names are the string {names!r}; expected a list of names")
        if not self._output_names.issuperset(names):
            unknown = next(name for name in names if name not in self._output_names)
            known = [each.name for each in self._outputs_meta]
            raise error(raised.InvalidArgument, f"the model has no output {unknown!r}; it has {known}")

    def _run(
        self,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        outputs: Mapping[str, Any] | None = None,
        cuda_stream: int | None = None,
    ) -> dict[str, Any]:
        for name in self._scalars:  # ONNX Runtime does not check their rank, and programs rely on that.
            if isinstance(value := feed.get(name), np.ndarray) and value.ndim > 0 and value.size == 1:
                feed = {**feed, name: value.reshape(())}
        idle = self._idle
        try:
            context = idle.pop()
        except IndexError:
            context = self._new_context()
        try:
            if options is None and outputs is None:
                return context.run(feed)
            options = options or RunOptions()
            options._running.add(context)
            if not options.terminate:
                results = context.run(feed, outputs=outputs, cuda_stream=cuda_stream)
                context.synchronize()
                if not options.terminate:
                    return results
            raise weft.CancelledError
        except weft.CancelledError:
            raise error(raised.Fail, "Exiting due to terminate flag being set to true.") from None
        except weft.Error as failure:
            self._check_inputs(feed)
            raise translated(failure) from None
        finally:
            if options is not None:
                options._running.discard(context)
            idle.append(context)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        if not output_names:
            return [*self._run(input_feed, run_options).values()]
        self._check_outputs(output_names)
        results = self._run(input_feed, run_options)
        return [results[name] for name in output_names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value._content for name, value in input_dict_ort_values.items()}
        return [OrtValue(result) for result in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        self._check_inputs(input_feed)
        feed = dict(input_feed)

        def run_and_report() -> None:
            try:
                results, failure = self.run(output_names, feed, run_options), ""
            except Exception as caught:
                results, failure = [], str(caught)
            callback(results, user_data, failure)

        threading.Thread(target=run_and_report).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        try:
            iobinding._run(run_options)
        except (ValueError, raised.Fail, raised.InvalidArgument, raised.EPFail) as failure:
            raise RuntimeError(f"Error in execution: {failure}") from None

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._model)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> ProviderOptions:
        return self._providers

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[dict[Any, Any]] | None = None
    ) -> None:
        self._load(chosen_providers(providers, provider_options))

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [_host_memory() for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [_host_memory() for _ in self._outputs_meta]

    def create_ortvalue_from_shape_and_type(
        self, shape: Sequence[int], element_type: Any, device_type: str, device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type, device_id)

    def end_profiling(self) -> str:
        """No session is profiled, so there is no file."""
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0

    def get_tuning_results(self) -> list[Any]:
        return []

    def _hint(self, *_: object, **__: object) -> None:
        """Weft never changes its device in a run, and looks after its own tuning and CUDA Graphs."""

    disable_fallback = enable_fallback = set_tuning_results = set_ep_dynamic_options = release_captured_graph = _hint
    get_input_epdevices = refusal("InferenceSession.get_input_epdevices")
    get_provider_graph_assignment_info = refusal("InferenceSession.get_provider_graph_assignment_info")
    run_with_ortvaluevector = refusal("InferenceSession.run_with_ortvaluevector")


def _host_memory() -> OrtMemoryInfo:
    return OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, OrtMemType.DEFAULT)
