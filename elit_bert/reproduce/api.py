"""The public functions behind the commands `reproduce`, `compare` and `data list`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from elit_bert import api
from elit_bert.api.training import chosen_settings
from elit_bert.corpus.folders import PathLike, Source
from elit_bert.corpus.reading import Reader
from elit_bert.errors import InputError
from elit_bert.inference.runtimes import require_mxnet
from elit_bert.parallel.processes import Shard
from elit_bert.parallel.threads import set_threads

if TYPE_CHECKING:
    from elit_bert.data.finder import Entry
    from elit_bert.reproduce.comparison_report import Scores

COMPARED_TASKS = ("joint", "tagger", "spans", "tree", "graph", "transition")
DEFAULT_SEEDS = (1, 2, 3)


def reproduce(
    profile: str = "quick",
    *,
    only: Sequence[str] | None = None,
    seeds: Sequence[int] = (),
    settings: Mapping[str, Any] | None = None,
    results: PathLike = "results",
    action: Literal["run", "dry-run", "download", "report"] = "run",
    shard: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    show: Callable[[str], object] = print,
) -> None:
    """Run the papers' experiments, and write their report.

    Called again, it runs only what is missing.

    Args:
        profile: How much data and computing the runs get: `quick`, `cpu` or `paper`.
        only: The experiments to run, such as `anchors`, `table4a` or `alberti`. By default, the
            profile's usual ones.
        seeds: The seeds of every row, in place of the profile's.
        settings: Settings to try, such as `{"encoder.size": 200}`. Each row that they change is
            run once more with them, and is shown below the unchanged row.
        results: The folder for the results, the models and the report.
        action: `run` does everything. `dry-run` only shows the plan, with its time, disk and
            memory. `download` only fetches corpora, vectors and transformers. `report` only
            writes the report from stored results.
        shard: `"I/N"` runs only the I-th of N shares of the runs, and writes no report.
        scheduler: The address of a Dask scheduler whose workers make the runs.
        workers: The number of worker processes to start on this machine, in place of `scheduler`.
        device: Where to train: `auto`, `cpu`, `gpu` or `gpu:N`.
        threads: The most CPU threads to compute on.
        show: A function that is given each table, or the plan, as text.
    """
    if action == "run":
        require_mxnet("running the experiments")
    set_threads(threads)
    from elit_bert.parallel.workers import open_cluster
    from elit_bert.reproduce.driver import Driver
    from elit_bert.reproduce.profiles import PROFILES
    from elit_bert.reproduce.study import Study

    if profile not in PROFILES:
        raise InputError(f"unknown profile {profile!r}; choose from {', '.join(PROFILES)}")
    study = Study(PROFILES[profile], Path(results), seeds, settings)
    driver = Driver(study, only, device, show, None if shard is None else Shard.parse(shard))
    if action == "run":
        with open_cluster(scheduler, workers, threads) as cluster:
            driver.run(cluster, workers)
    elif action == "dry-run":
        driver.dry_run(workers)
    elif action == "download":
        driver.download()
    elif action == "report":
        driver.report()
    else:
        raise InputError(f"action is run, dry-run, download or report, not {action!r}")


def compare(
    task: str,
    train: Source,
    out: PathLike,
    *,
    test: Source | None = None,
    folds: int | None = None,
    dev: Source | None = None,
    seeds: Sequence[int] = DEFAULT_SEEDS,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    preset: str = "fast",
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    init: PathLike | None = None,
    bert: PathLike | None = None,
    language: str | None = None,
    fine_tune: bool = False,
    int8: bool = False,
    vectors: PathLike | None = None,
    flair: Sequence[PathLike] | None = None,
    max_minutes: float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    max_words: int | None = None,
    skip_invalid: bool = False,
    force: bool = False,
    show: Callable[[str], object] | None = None,
) -> "Scores":
    r"""Train models with and without BERT on your own corpus, and report which is better.

    The rows are He and Choi's: the Baseline, Baseline \ BERT (BERT in place of the word inputs)
    and Baseline + BERT. Each is trained once for each seed. Called again, it runs only what is
    missing.

    Args:
        task: `joint`, `tagger`, `spans`, `tree`, `graph` or `transition`.
        train: The training data: files, or sentences.
        out: The folder for the models, the results and the report.
        test: The test data. Each file is scored on its own.
        folds: In place of `test`, cross-validate: each run trains so many models, and each of them
            predicts the part of `train` that it did not learn from.
        dev: The data that chooses the best weights. By default, a part of `train` is held out.
        seeds: The seeds of every row. A verdict needs three.
        variants: Settings by the name of a row. A default row's name changes that row, and any
            other name adds a row.
        preset: The named settings that every row starts from: `fast`, `cpu` or `paper`.
        config: A TOML file of settings, which override the preset.
        settings: Settings for every row, which override `config`. The named arguments below
            override these.
        init: A model folder that every run continues from. The rows then keep its inputs, so the
            only default row is the Baseline.
        bert: The transformer's name or folder. With `"none"`, the only default row is the Baseline.
        language: The corpus's language code, which chooses the default transformer.
        fine_tune: Whether the rows with BERT also train its top layers.
        int8: Whether to run the frozen transformer with 8-bit weights.
        vectors: A file or name of static word vectors.
        flair: A forward and a backward character model.
        max_minutes: The time limit of each run's training.
        scheduler: The address of a Dask scheduler whose workers make the runs.
        workers: The number of worker processes to start on this machine, in place of `scheduler`.
        device: Where to train: `auto`, `cpu`, `gpu` or `gpu:N`.
        threads: The most CPU threads to compute on.
        format: The files' format. By default it is detected.
        encoding: The files' text encoding, if it is not UTF-8.
        max_words: The most words that a sentence may have.
        skip_invalid: Whether to leave out sentences that cannot be used, instead of raising.
        force: Whether to train every run again, and to replace other reports in `out`.
        show: A function that is given the tables of scores and gaps as text.

    Returns:
        A list of the seeds' scores for each test file, row and metric, such as
        `scores["test.conllu"]["Baseline"]["las"]`.
    """
    require_mxnet("training")
    set_threads(threads)
    if task not in COMPARED_TASKS:
        raise InputError(f"compare takes one of {', '.join(COMPARED_TASKS)}, not {task!r}")
    if (test is None) == (folds is None):
        raise InputError("compare needs either --test or --folds")
    if not seeds or not all(isinstance(seed, int) and seed >= 0 for seed in seeds):
        raise InputError(f"seeds are whole numbers, such as 1, 2, 3, not {seeds!r}")
    from elit_bert.models.folder import initial_model

    earlier = None if init is None else initial_model(init, task).absolute()
    shared = api.build_config(
        *(task, preset, config, settings),
        init=earlier,
        fine_tune=fine_tune,
        bert=bert,
        language=language,
        int8=int8,
        vectors=vectors,
        flair=flair,
        max_minutes=max_minutes,
    )
    # This task's presets read no BERT, but a comparison does unless it is told not to.
    is_open = (
        bert is None and "inputs.bert" not in (settings or {}) and shared.inputs.bert == "none"
    )
    if task == "transition" and shared.transition.model == "neural" and is_open:
        shared = shared.updated({"inputs.bert": "auto"})
    from elit_bert.parallel.workers import open_cluster
    from elit_bert.reproduce.comparison import ComparisonRunner, Plan, plan_models, read_splits
    from elit_bert.reproduce.comparison_folds import CrossValidationRunner
    from elit_bert.reproduce.comparison_report import claim_folder, run_comparison
    from elit_bert.tasks.catalog import find_task
    from elit_bert.training.preparation import training_limits

    kind, reader = find_task(task), Reader(format, encoding)
    limits_for = partial(training_limits, task, shared, max_words=max_words)
    splits = read_splits(kind, train, dev, test, reader, limits_for, skip_invalid)
    chosen = chosen_settings(config, settings)
    models = plan_models(kind, shared, variants or {}, splits, earlier, chosen)
    plan = Plan(splits, models, tuple(dict.fromkeys(seeds)), earlier, max_words, folds)
    runner = (ComparisonRunner if folds is None else CrossValidationRunner)(plan, Path(out), device)
    claim_folder(Path(out), force)
    with open_cluster(scheduler, workers, threads) as cluster:
        return run_comparison(runner, cluster, force, show)


def list_data() -> list["Entry"]:
    """List the corpora and word vectors that the experiments use, and say which are present.

    Returns:
        An entry for each, with a `name`, a `state` (`present`, `partial` or `missing`), and a
        `detail`: where it lies, or how to get it.
    """
    from elit_bert.data.finder import find_entries
    from elit_bert.reproduce.catalog import list_downloads

    return find_entries(*list_downloads())
