"""A config's message. It reads and writes the original's text format, but not its binary one."""

from params.detection.schema import MESSAGES

TrainEvalPipelineConfig = MESSAGES["Pipeline"]
