"""What `--dry-run` prints: the runs, what is missing, and the time, disk and memory needed."""

from collections.abc import Iterator, Sequence

from elit_bert.escaping import visible
from elit_bert.reproduce.catalog import Experiment
from elit_bert.reproduce.report.descriptions import gigabytes
from elit_bert.reproduce.running import disk
from elit_bert.reproduce.running.memory import memory_at_hand, memory_needed, memory_shortages
from elit_bert.reproduce.running.plan import Planned, plan_runs
from elit_bert.reproduce.running.profile_runner import ProfileRunner
from elit_bert.reproduce.running.timing import estimate_time
from elit_bert.reproduce.store import Job
from elit_bert.reproduce.study import Study


def describe_plan(
    runner: ProfileRunner,
    experiments: Sequence[Experiment],
    jobs: Sequence[Job],
    workers: int | None,
) -> str:
    study, profile = runner.study, runner.study.profile
    lines = [f"The {profile.name} profile runs {profile.summary}."]
    for experiment in experiments:
        lines.append(experiment.title)
        lines += [_describe_job(runner, job) for job in experiment.jobs(study) if job in jobs]
    waiting = plan_runs(runner, jobs)
    missing = list(dict.fromkeys(runner.corpora.missing.values()))
    missing += [need.purpose for need in disk.downloads(waiting) if need.bytes]
    if missing:
        lines.append("Missing (a run, or --download-only, fetches all that needs no licence):")
        lines += [f"  {reason}" for reason in missing]
    lines.append(estimate_time(profile, waiting))
    lines += _describe_room(study, waiting, workers)
    return "\n".join(map(visible, lines))


def _describe_job(runner: ProfileRunner, job: Job) -> str:
    training = runner.config(job).training
    length = f"{training.steps} steps" if training.steps else f"{training.epochs} epochs"
    if training.stop_after:
        length = f"at most {length}"
    state = "done" if runner.is_done(job) else "to run" if runner.splits(job) else "no data"
    return f"  {state:<9}{job.name}, {length}"


def _describe_room(study: Study, waiting: Sequence[Planned], workers: int | None) -> Iterator[str]:
    needs = disk.disk_needs(study, waiting)
    yield f"Disk, by arithmetic on words and sizes, less what is cached: {_total(needs)}."
    for folder in dict.fromkeys(need.folder for need in needs):
        yield f"  In {folder}, where {gigabytes(disk.free_bytes(folder))} are free:"
        yield from (f"  {gigabytes(n.bytes):>10}  {n.purpose}" for n in needs if n.folder == folder)
    possible = [run for run in waiting if run.splits or not run.recipe.dataset.is_licensed]
    if len(possible) < len(waiting):
        needs = disk.disk_needs(study, possible)
        yield f"  Without the licensed corpora that are missing: {_total(needs)}."
    memory = memory_needed(study.profile, waiting, workers)
    yield (
        f"Memory, scaled from runs measured on a CPU: about {gigabytes(memory)}, "
        f"of {gigabytes(memory_at_hand())} here."
    )
    for shortage in [*disk.shortages(needs), *memory_shortages(study.profile, possible, workers)]:
        yield f"It does not fit: {shortage}."


def _total(needs: Sequence[disk.Need]) -> str:
    return gigabytes(sum(need.bytes for need in needs))
