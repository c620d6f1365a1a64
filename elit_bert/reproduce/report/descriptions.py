"""Say in words what a stored run was."""

from collections.abc import Iterable

from elit_bert.config import Config
from elit_bert.reproduce.datasets import IN_DOMAIN, OUT_OF_DOMAIN, Dataset
from elit_bert.reproduce.results import Result


def describe_data(result: Result, dataset: Dataset, tests: Iterable[str] = (IN_DOMAIN,)) -> str:
    data = result.data
    train = f"{data.train}" + (f" of {data.file_train}" if data.train < data.file_train else "")
    sizes = [f"{train} train", f"{data.dev} dev"]
    for test in tests:
        is_other = test == OUT_OF_DOMAIN and not data.is_sample
        name = "test" if test in (IN_DOMAIN, OUT_OF_DOMAIN) else test
        sizes.append(
            f"{result.tests[test].sentences} {name}" + f" ({dataset.ood_title})" * is_other
        )
    return f"{data.title}, {', '.join(sizes)} sentences" + (f" ({data.note})" if data.note else "")


def describe_model(result: Result) -> str:
    config = result.config
    if result.task == "transition":
        return _describe_transition(config)
    network = f"BiLSTM {config.encoder.layers}x{config.encoder.size}"
    network += " with self-attention" if config.encoder.attention_size else ""
    return f"{' + '.join(describe_inputs(result))}; {network}, {result.steps} steps"


def describe_inputs(result: Result) -> list[str]:
    inputs, parts = result.config.inputs, []
    if inputs.words:
        key = "lemmas" if inputs.word_key == "lemma" else "words"
        table = f"{inputs.vectors} (covers {result.data.coverage or 0:.0f}% of {key})"
        parts.append("word table learned from scratch" if inputs.vectors == "none" else table)
        parts += ["spelling"] if inputs.spelling_size else []
    if inputs.flair_forward != "none":
        files = " and ".join(result.flair_files)
        parts.append(f"Flair ({files or inputs.flair_forward.removesuffix('-forward')})")
    if inputs.bert != "none":
        parts.append(_describe_bert(result.config))
    return parts + ([result.data.tags] if inputs.tags != "none" else [])


def describe_seeds(seeds: Iterable[int]) -> str:
    listed = sorted(set(seeds))
    return f"seed{'s' * (len(listed) > 1)} {', '.join(map(str, listed))}"


def _describe_transition(config: Config) -> str:
    own = config.transition
    stages = f"{own.perceptron_epochs} perceptron epochs, beam {own.beam}"
    if own.model == "linear":
        return stages
    length = config.training.steps and f"{config.training.steps} steps"
    network = f"{own.first_size} and {own.second_size} units, "
    network += length or f"{config.training.epochs} epochs"
    bert = [] if config.inputs.bert == "none" else [_describe_bert(config)]
    return "; ".join([*bert, network, stages])


def _describe_bert(config: Config) -> str:
    details = [f"layers: {config.inputs.layers}"]
    if config.inputs.pooling == "last":
        details.append("last piece")
    if config.encoder.bert_after_layer:
        details.append(f"joined after BiLSTM layer {config.encoder.bert_after_layer}")
    return f"{config.inputs.bert.rpartition('/')[2]} ({', '.join(details)})"


def duration(seconds: float) -> str:
    for unit, name, least in ((86_400, "days", 2), (3600, "h", 1.5), (60, "min", 1.5)):
        if seconds >= least * unit:
            return f"{seconds / unit:.1f} {name}"
    return f"{seconds:.0f} s"


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB" if size < 1e9 else f"{size / 1e9:.1f} GB"
