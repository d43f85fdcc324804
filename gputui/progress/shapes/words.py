"""The words by which a line shows what kind of line it is."""

import re

from gputui.progress.shapes.numbers import FLAGS

_METRIC = (
    r"(?:loss|acc|ppl|perplexity|reward|psnr|ssim|[mr]{1,2}[sa]e\b|f1|auc|m?iou|dice|bleu|nll)"
)
_VALIDATION = r"(?:val|valid|validat\w+|eval|evaluat\w+|test|testing|dev\b)"
_RESULT = re.compile(rf"{_METRIC}|损失|准确率|精度|奖励", FLAGS)
_DECIMAL = re.compile(r"\d\.\d|\de-\d|\b(?:nan|inf)\b|(?:loss|损失)\W{1,4}\d", FLAGS)
_VALIDATION_RESULT = re.compile(rf"(?<![a-z]){_VALIDATION}[ _/-]?{_METRIC}\w*", FLAGS)
# Paths, loggers and hosts, such as `test_net.py:12`, `d2.evaluation` or `dev-gpu1`, and results
# such as `val_loss` or `val=0.3`, do not say what a line counts.
_NOT_A_LABEL = re.compile(
    rf"(?<![\w./-])[\w-]*[./][a-z][\w./-]*|{_VALIDATION_RESULT.pattern}"
    r"|(?<![\w-])[a-z]++[-_][a-z_-]*+\d"
    r"|(?<!\w)\w+ ?[:=] ?\d+\.\d|(?:验证|测试)集?(?:损失|准确率|精度)"
    r"|split[\"']? ?[:=] ?[\"']?train",
    FLAGS,
)
_OTHER_WORK = re.compile(
    rf"(?<![a-z])(?:{_VALIDATION}|sanity|(?:down|up|pre)?load(?:ing|ed)?|fetching|shards?|tokeniz\w+"
    r"|pre-?process\w*|scanning|caching|unzipping|resolving|casting|saving|saved|splits?|grouping"
    r"|filter(?:ing)?|packing|capturing|compiling|building|nvcc|resum\w+|restor\w+"
    r"|class +images|finding best|extracting (?:data|files|prompt)|applying chat template"
    r"|skipping|classes +top1_acc|^\W*warm(?:ing)?[ -]?up(?![ :]*\d)"
    r"|truncating|converting|adding eos|formatting|(?-i:Map))(?![a-z])"
    r"|(?-i:\b(?:Val|Valid|Eval|Test)(?=[A-Z][a-z]))|c\+\+|验证|测试|评估|下载|加载|保存|预处理",
    FLAGS,
)
_PHASE = re.compile(
    rf"\b(?:phase|mode|split|stage)[\"']? ?[:=] ?[\"']?{_VALIDATION}\b|[(\[]{_VALIDATION}[)\]]$",
    FLAGS,
)
_REPETITION = re.compile(
    r"(?<![\w/-])(?:fold|seed|run|trial|task|stage|phase|repeat|split)[ :#\[]*(\d{1,3}) ?(?:/|of) ?"
    r"(\d{1,3})(?![\d/.]\d|\d)",
    FLAGS,
)
_TRAINING = re.compile(
    r"(?<![a-z])(?:(?:pre)?train(?:ing)?|fine-?tun\w+|epochs?|(?:global_)?steps?|iter(?:ation)?s?)"
    r"(?![a-z])|训练|迭代|步数|轮",
    FLAGS,
)
_FAULT = re.compile(r"\w(?:Error|Exception|Warning)(?::|$)|File \"", re.ASCII)
_DUMP = re.compile(r"(?:Namespace|Config|Arguments)\(|\b(?:python[\d.]*|torchrun) \S*(?:\.py|-\w)")
_SETTING = re.compile(
    r"(?:epochs|batch_?size|num_workers|seed|weight_decay|momentum|optimizer|(?:max|save|warmup|eval"
    r"|log|logging)_(?:steps?|iters?|interval|every))[\"']? ?[:=]",
    FLAGS,
)


def has_result(line: str) -> bool:
    """Whether the line gives a loss, an accuracy or the like."""
    return bool(_RESULT.search(line) and _DECIMAL.search(line))


def has_only_validation_results(line: str) -> bool:
    rest, count = _VALIDATION_RESULT.subn("", line)
    return count > 0 and not re.search("loss|train", rest, FLAGS)


def names_other_work(label: str) -> bool:
    return bool(_OTHER_WORK.search(label) and _OTHER_WORK.search(_NOT_A_LABEL.sub(" ", label)))


def sets_a_validation_phase(text: str) -> bool:
    """As `phase=val` does, wherever it stands."""
    return bool(_PHASE.search(text))


def shows_a_validation(line: str) -> bool:
    """Whether the line gives a validation's result."""
    return bool(_VALIDATION_RESULT.search(line) and _DECIMAL.search(line))


def more_rounds_follow(line: str) -> bool | None:
    """Whether a line such as `Fold 2/5` says that the whole training will be done again."""
    match = _REPETITION.search(line, 0, 120)
    return int(match[1]) < int(match[2]) if match else None


def names_training(label: str) -> bool:
    return bool(_TRAINING.search(label))


def is_a_fault(line: str) -> bool:
    """Whether it is a warning, or part of a traceback."""
    return bool(_FAULT.search(line))


def lists_settings(line: str) -> bool:
    """Whether it is a command line or a dump of a configuration."""
    return bool(_DUMP.search(line)) or len(_SETTING.findall(line)) >= (2 if has_result(line) else 1)
