"""The actions of a launch."""

from gputui.actions.plan import Action, Whom
from gputui.i18n.text import N_

LAUNCH = Action(
    "launch",
    question=N_("Start the job on GPU {gpus:indices} of {host}?"),
    summary=N_("This starts your command on {host}."),
    whom=Whom.ONLY_ME,
    effect=N_("The job gets GPU {gpus:indices}, and goes on when gputui is closed."),
    verb=N_("Start job"),
    success=N_("The job has started on GPU {gpus:indices} of {host}."),
)
LAUNCH_LATER = Action(
    "launch-after",
    question=N_("Start the job later on GPU {gpus:indices} of {host}?"),
    summary=N_("This starts your command on {host} once another job has ended."),
    whom=Whom.ONLY_ME,
    effect=N_("The job claims GPU {gpus:indices} now, and starts even if gputui is closed."),
    verb=N_("Start later"),
    success=N_("The job is waiting for GPU {gpus:indices} of {host}."),
)
LAUNCH_INSTEAD = Action(
    "launch-instead",
    question=N_("End the old job, and start a new one on GPU {gpus:indices} of {host}?"),
    summary=N_("This ends your job on {host}, and starts your command in its place."),
    whom=Whom.ONLY_ME,
    effect=N_("The old job's unsaved work will be lost."),
    verb=N_("End and start"),
    success=LAUNCH.success,
)
