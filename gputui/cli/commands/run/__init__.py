"""`gputui run [HOST...] [-n N] [--gpus 0,1] [--mps] [--after PID] [--dir DIR] -- COMMAND...`"""
