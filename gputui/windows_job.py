"""Windows' job objects, by which a program and all that it starts end together with this one."""

import sys

if sys.platform == "win32":
    import contextlib
    import ctypes
    import subprocess
    from ctypes.wintypes import HANDLE

    _kernel, _ntdll = ctypes.WinDLL("kernel32"), ctypes.WinDLL("ntdll")
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = HANDLE
    _CREATE_SUSPENDED = 0x4
    _SET_QUOTA, _TERMINATE, _SUSPEND_RESUME = 0x100, 0x1, 0x800
    _EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE, _BREAKAWAY_OK = 9, 0x2000, 0x800

    # The program waits until it is in its Job, or else its first children would escape.
    CREATION_FLAGS = subprocess.CREATE_NO_WINDOW | _CREATE_SUSPENDED

    class Job:
        """Takes a program that was started with CREATION_FLAGS, and lets it run.

        Windows closes a Job when this process ends, even if it is killed.
        """

        def __init__(self, pid: int) -> None:
            self._handles = [job := HANDLE(_kernel.CreateJobObjectW(None, None))]
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose fifth word holds the flags.
            limits = (ctypes.c_uint32 * (36 if sys.maxsize > 1 << 32 else 28))()
            # A program that is meant to stay, such as a browser for a sign-in, may ask to leave.
            limits[4] = _KILL_ON_JOB_CLOSE | _BREAKAWAY_OK
            _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
            rights = _SET_QUOTA | _TERMINATE | _SUSPEND_RESUME
            process = HANDLE(_kernel.OpenProcess(rights, False, pid))
            _kernel.AssignProcessToJobObject(job, process)
            _ntdll.NtResumeProcess(process)
            _kernel.CloseHandle(process)

        def close(self) -> None:
            """Kills the program, and those that it has started."""
            with contextlib.suppress(IndexError):  # only once, whichever threads call this
                _kernel.CloseHandle(self._handles.pop())
