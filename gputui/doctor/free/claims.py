"""Which GPUs are spoken for by a launch that is still starting or waiting."""

from gputui.doctor.free.device import Device, processes_in
from gputui.model.launch import Launch
from gputui.model.sample import Sample


def on(device: Device, sample: Sample) -> list[Launch]:
    """The launches that have claimed this device, and have no job on it to show for that."""
    launches = (*(sample.launches or ()), *(sample.lingering_claims or ()))
    return [one for one in launches if device.uuid in one.devices and not _has_arrived(one, device)]


def _has_arrived(launch: Launch, device: Device) -> bool:
    gpu, part = device
    own = launch.process
    return launch.after_pid is None and any(
        job.is_job and job.uid == own.uid and (job.start_ticks or 0) >= (own.start_ticks or 0)
        for job in (processes_in(gpu, part) if part else gpu.processes or ())
    )
