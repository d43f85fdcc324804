"""Groups the user's jobs into runs, by their ancestors and by the ranks in their environments."""

import re
from typing import Collection, Dict, List, NamedTuple, Optional, Set, Tuple

from . import mps, smi
from .files import Files, Json
from .procfs import arguments_of, stat_of, uid_of

MAX_RUNS, MAX_MEMBERS = 128, 256
_MAX_ANCESTORS = 8
_COMMAND_BYTES = 4096
_PYTHON = re.compile(r"(python|pypy)[0-9.]*t?$")
_LAUNCHER = re.compile(
    r"(torchrun|accelerate(-launch)?|deepspeed|horovodrun|colossalai|mpirun|mpiexec|orterun|prterun"
    r"|mpi(run|exec)\.\w+|(torch|paddle)\.distributed\.(run|launch)|deepspeed\.launcher\.\w+"
    r"|accelerate\.commands\.\w+|orted|prted|hydra_pmi_proxy)$"
)
_SHELL = re.compile(r"-?(ba|da|z|k|c|tc|fi|a)?sh$")
# Whatever started one of these has nothing to do with the jobs under it.
_BOUNDARY = re.compile(r"(tmux.*|screen|SCREEN|sshd.*|systemd|jupyter.*|raylet)$")
_SWEEP_AGENTS = ("wandb", "clearml-agent", "nni", "supervisord")
_MULTIPROCESSING = re.compile(r"from multiprocessing\.(spawn|forkserver) import ")
_RANKS = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "LOCAL_RANK")
_SIZES = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
_RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID")
_SLURM_STEP = ("SLURM_JOB_ID", "SLURM_STEP_ID")
_VARIABLES = (*_RANKS, *_SIZES, *_RENDEZVOUS, *_SLURM_STEP, "SLURM_PROCID")

Identity = Tuple[int, int]  # a pid and its start time


class Group(NamedTuple):
    leader: Identity
    members: List[Identity]  # by rank


class _Process(NamedTuple):
    identity: Identity
    parent: int
    arguments: List[str]
    program: str
    variables: Dict[str, str]

    @property
    def rank(self) -> Optional[int]:
        """Its rank in a job of several processes."""
        if any(self.variables.get(name) == "1" for name in _SIZES):
            return None
        ranks = [self.variables.get(name, "") for name in _RANKS]
        return next((int(rank) for rank in ranks if re.fullmatch("[0-9]{1,9}", rank)), None)


def python_options(arguments: List[str]) -> Optional[Tuple[str, str]]:
    """The letters of Python's own options, and its script or module. None for another program."""
    if not _PYTHON.match(arguments[0].rpartition("/")[2]):
        return None
    letters, words = "", iter(arguments[1:])
    for word in words:
        if not word.startswith("-"):
            return letters, word
        flags, option, value = re.findall(r"(?s)^-(?:-.*|([^cmWX]*)([cmWX]?)(.*))", word)[0]
        letters += flags
        value = option and (value or next(words, ""))
        if option in ("c", "m"):
            return letters, value if option == "m" else ""
    return letters, ""


def _program(arguments: List[str]) -> str:
    """The name of the program, or of the script or module that Python runs."""
    python = python_options(arguments)
    path = python[1] if python else arguments[0].partition(" ")[0]
    script = "".join(arguments[1:2]).rpartition("/")[2]
    if _SHELL.match(path.rpartition("/")[2]) and _LAUNCHER.match(script):
        return script
    name = re.sub(r".*/(torch)/(distributed)/(\w+)\.py$", r"\1.\2.\3", path)
    return name.rpartition("/")[2]


def jobs_of(uid: Optional[int], reading: Json, mps_survey: Optional[Json]) -> List[Identity]:
    """This user's jobs: those that the driver lists, and those that MPS serves or keeps waiting."""
    lists = (gpu.get("processes") or () for gpu in reading.get("gpus", ()))
    computing = {str(job["pid"]) for listed in lists for job in listed if job.get("kind") != "G"}
    computing.update(map(str, smi.computing_pids_in(reading)))
    jobs = [
        (int(pid), job) for pid, job in reading.get("processes", {}).items() if pid in computing
    ]
    for daemon in (mps_survey or {}).get("daemons", ()):
        served = [client for server in daemon["servers"] for client in server.get("clients") or ()]
        jobs += [(job.get("pid"), job) for job in (*served, *(daemon.get("waiting") or ()))]
    mine = [(pid, job) for pid, job in jobs if job.get("uid") == uid and "start_ticks" in job]
    return sorted({(pid, job["start_ticks"]) for pid, job in mine})


def is_alive(files: Files, process: Identity) -> bool:
    stat = stat_of(files, process[0])
    return stat is not None and stat.state not in "ZX" and stat.start_ticks == process[1]


class _Table:
    """The user's living processes. Each is read once, when it is first asked for."""

    def __init__(self, files: Files, uid: Optional[int]) -> None:
        self._files = files
        self._uid = uid
        self._known: Dict[int, Optional[_Process]] = {}

    def get(self, pid: int) -> Optional[_Process]:
        if pid not in self._known:
            self._known[pid] = self._read(pid)
        return self._known[pid]

    def living(self, identities: Collection[Identity]) -> List[_Process]:
        found = ((self.get(pid), ticks) for pid, ticks in sorted(identities))
        return [process for process, ticks in found if process and process.identity[1] == ticks]

    def _read(self, pid: int) -> Optional[_Process]:
        # All at once, since each further step costs a round trip on a host without Python.
        stat, uid = stat_of(self._files, pid), uid_of(self._files, pid)
        arguments = arguments_of(self._files, pid, _COMMAND_BYTES)
        variables = self._files.variables(pid, _VARIABLES)
        if stat is None or stat.state in "ZX" or uid != self._uid:
            return None
        program = _program(arguments)
        return _Process((pid, stat.start_ticks), stat.parent, arguments, program, variables)

    def ancestors(self, process: _Process) -> List[_Process]:
        line = [process]
        while len(line) <= _MAX_ANCESTORS and line[-1].parent > 0:
            parent = self.get(line[-1].parent)
            if parent is None or _BOUNDARY.match(parent.program):
                break
            line.append(parent)
        return line[1:]


def _is_worker_of(child: _Process, parent: _Process, jobs: Collection[Identity]) -> bool:
    """Whether the parent has started the child as a part of its own work."""
    # Ending a run ends its leader, so a shell, an editor or an unknown tool must never be one.
    may_lead = parent.identity in jobs or python_options(parent.arguments) is not None
    if not may_lead or parent.program in _SWEEP_AGENTS:
        return False
    is_forked = child.arguments == parent.arguments
    is_spawned = any(map(_MULTIPROCESSING.match, child.arguments))
    # Lightning's rank 0 has no rank in its environment, and gives one to those that it starts.
    gives_rank = child.rank is not None and child.rank != parent.rank
    return is_forked or is_spawned or gives_rank


def _leader_of(
    job: _Process, table: _Table, jobs: Collection[Identity], launches: Collection[Identity]
) -> _Process:
    leader = child = job
    for parent in table.ancestors(job):
        if leader.identity in launches:
            break
        # A wrapper script may stand between a launcher and its rank.
        is_unbroken = child is leader or (child.rank is not None and child.rank == leader.rank)
        is_launcher = parent.identity in launches or _LAUNCHER.match(parent.program)
        if is_launcher or (is_unbroken and _is_worker_of(child, parent, jobs)):
            leader = parent
        child = parent
    return leader


def _rendezvous(process: _Process) -> Tuple[object, Optional[int]]:
    """What it has in common with the other ranks of a job that has no launcher, and its rank."""
    get = process.variables.get
    if process.rank is not None and get("MASTER_PORT"):
        return (process.parent, *map(get, _RENDEZVOUS + _SIZES)), process.rank
    if get("SLURM_STEP_ID") and re.fullmatch("[0-9]{1,9}", get("SLURM_PROCID", "")):
        return (process.parent, *map(get, _SLURM_STEP)), int(get("SLURM_PROCID", ""))
    return None, None


def _joined(leaders: List[_Process], earlier: Collection[Identity]) -> Dict[Identity, Identity]:
    """For ranks that were started by hand or have outlived their launcher: which of them leads."""
    peers: Dict[object, List[Tuple[bool, Optional[int], Identity]]] = {}
    for leader in leaders:
        key, rank = _rendezvous(leader)
        if key:
            # A run keeps its identity when a lower rank reaches its GPU later.
            entry = leader.identity not in earlier, rank, leader.identity
            peers.setdefault(key, []).append(entry)
    return {
        identity: min(ranks)[2]
        for ranks in peers.values()
        if len({rank for _, rank, _ in ranks}) == len(ranks)
        for _, _, identity in ranks
    }


def group(
    files: Files,
    uid: Optional[int],
    jobs: Collection[Identity],
    launches: Collection[Identity],
    earlier: Collection[Group],
) -> List[Group]:
    """The oldest MAX_RUNS runs. Those in `earlier` stay for as long as they live."""
    table = _Table(files, uid)
    all_jobs: Set[Identity] = {*jobs, *(member for run in earlier for member in run.members)}
    earlier_leaders = {run.leader for run in earlier}
    processes = table.living(all_jobs | earlier_leaders | set(launches))
    processes = [process for process in processes if process.program != mps.SERVER]
    leaders = {each.identity: _leader_of(each, table, all_jobs, launches) for each in processes}
    joined = _joined(list({p.identity: p for p in leaders.values()}.values()), earlier_leaders)
    runs: Dict[Identity, List[Identity]] = {}
    for process in sorted(processes, key=lambda p: (p.rank or 0, p.identity[::-1])):
        leader = leaders[process.identity].identity
        members = runs.setdefault(joined.get(leader, leader), [])
        if process.identity in all_jobs and len(members) < MAX_MEMBERS:
            members.append(process.identity)
    oldest = sorted(runs, key=lambda identity: identity[::-1])[:MAX_RUNS]
    return [Group(leader, runs[leader]) for leader in oldest]
