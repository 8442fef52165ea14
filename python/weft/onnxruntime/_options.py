import operator
import warnings
from collections.abc import Sequence
from typing import Any

import weft
from weft.onnxruntime._enums import ExecutionMode, ExecutionOrder, GraphOptimizationLevel
from weft.onnxruntime._environment import CPU, CUDA, Defaults, get_available_providers
from weft.onnxruntime._errors import refusal, unsupported

Providers = Sequence[str | tuple[str, dict[Any, Any]]]
ProviderOptions = dict[str, dict[str, str]]

# These would change what a session does. Other entries tune ONNX Runtime's own machinery.
_REFUSED_ENTRIES = (
    "session.disable_cpu_ep_fallback",
    "session.model_external_initializers_file_folder_path",
    "ep.context_enable",
)
_REFUSED_CUDA_OPTIONS = ("user_compute_stream", "gpu_external_alloc")


class _Settings:
    """Takes only the attributes that its class declares, and only of their own types."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            if not hasattr(type(self), name):
                raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
            kind = type(getattr(self, name))
            if kind in (int, bool):
                value = kind(operator.index(value))
            elif not isinstance(value, kind):
                raise TypeError(f"{name} is {value!r}; expected a {kind.__name__}")
        super().__setattr__(name, value)


class _Entries(dict[str, str]):
    def __missing__(self, key: str) -> str:
        raise RuntimeError(f"the options have no entry with the key {key!r}")


class SessionOptions(_Settings):
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    enable_profiling = False
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads = 0
    intra_op_num_threads = 0
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    optimized_model_filepath = ""
    profile_file_prefix = "onnxruntime_profile_"
    use_deterministic_compute = False
    use_per_session_threads = True

    def __init__(self) -> None:
        self._entries = _Entries()
        self._sizes: dict[str, int] = {}
        self._providers: list[tuple[str, dict[str, str]]] = []

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        """A hint: Weft plans for the sizes of each run."""

    def add_provider(self, name: str, options: dict[str, str], /) -> None:
        self._providers.append((name, options))

    def has_providers(self) -> bool:
        return bool(self._providers)

    add_initializer = refusal("SessionOptions.add_initializer")
    add_external_initializers = refusal("SessionOptions.add_external_initializers")
    add_external_initializers_from_files_in_memory = refusal("external initializers in memory")
    add_provider_for_devices = refusal("SessionOptions.add_provider_for_devices")
    register_custom_ops_library = refusal("ONNX Runtime's custom ops; weft.load_plugin loads Weft's")
    set_load_cancellation_flag = refusal("SessionOptions.set_load_cancellation_flag")
    set_provider_selection_policy = refusal("SessionOptions.set_provider_selection_policy")
    set_provider_selection_policy_delegate = refusal("SessionOptions.set_provider_selection_policy_delegate")


class RunOptions(_Settings):
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        self._entries = _Entries()
        self._terminate = False
        self._running: set[weft.Context] = set()

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, stop: bool) -> None:
        self._terminate = stop
        for context in tuple(self._running) if stop else ():
            context.cancel()

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return self._entries[key]

    add_active_adapter = refusal("RunOptions.add_active_adapter")


class OrtArenaCfg:
    """A hint: Weft plans its own memory."""

    def __init__(self, *_: object) -> None:
        pass


def _with_options(providers: Providers, options: Sequence[dict[Any, Any]] | None) -> list[tuple[str, dict[Any, Any]]]:
    if not isinstance(providers, Sequence):
        raise ValueError("'providers' should be a sequence")
    pairs: list[Any] = [(each, {}) if isinstance(each, str) else each for each in providers]
    if providers and options is not None:
        if not isinstance(options, Sequence) or len(options) != len(providers):
            raise ValueError("'provider_options' should be a sequence as long as 'providers'")
        pairs = list(zip(providers, options, strict=True))
    for pair in pairs:
        if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str) and isinstance(pair[1], dict)):
            raise ValueError(f"a provider is {pair!r}; expected a name, with a dict of options or without")
    return pairs


def chosen_providers(providers: Providers | None, options: Sequence[dict[Any, Any]] | None) -> ProviderOptions:
    """Those that are asked for and there, in order, and then the CPU."""
    try:
        pairs = _with_options(providers or (), options)
    except ValueError as error:
        warnings.warn(f"{error}; the CPU is used", stacklevel=3)
        pairs = []
    chosen: ProviderOptions = {}
    for name, settings in pairs:
        if name == CPU or name in get_available_providers():
            chosen.setdefault(name, {str(key): str(value) for key, value in settings.items()})
        else:
            warnings.warn(f"the provider {name!r} is not available; Weft has {get_available_providers()}", stacklevel=3)
    return chosen | {CPU: chosen.get(CPU, {})}


def load_arguments(options: SessionOptions, providers: ProviderOptions) -> dict[str, Any]:
    """For weft.load."""
    if options.enable_profiling:
        raise unsupported("enable_profiling", "; weft.Model.profile and `weft profile` time each node")
    if options.optimized_model_filepath:
        raise unsupported("optimized_model_filepath", "; WEFT_CACHE_DIR keeps optimised models for later starts")
    cuda = providers[CUDA] if next(iter(providers)) == CUDA else None
    for entries, refused in ((options._entries, _REFUSED_ENTRIES), (cuda or {}, _REFUSED_CUDA_OPTIONS)):
        for key in refused:
            if entries.get(key, "0") not in ("0", ""):
                raise unsupported(f"the option {key}")
    return {
        "threads": max(options.intra_op_num_threads, 0) if options.use_per_session_threads else Defaults.threads,
        "device": "cpu" if cuda is None else f"cuda:{cuda.get('device_id', 0)}",
        "allow_tf32": cuda is not None and cuda.get("use_tf32") in ("1", "True"),
        "flush_subnormals": options._entries.get("session.set_denormal_as_zero") == "1",
    }
