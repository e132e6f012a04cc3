"""The only module that imports onnxruntime, so that its telemetry is always disabled first."""

import os
from pathlib import Path
from typing import Any

from sertool.errors import SertoolError


def create_session(model: Path | bytes, thread_count: int) -> Any:
    # Telemetry starts during the import, so `disable_telemetry_events()` would come too late.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = thread_count, 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads would spin between calls
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base class
        raise SertoolError(f"onnxruntime cannot load the graph: {' '.join(str(error).split())}") from None
