"""Which lines are progress, and what they say."""

import random
import re
from pathlib import Path

import pytest

from tests.unit.progress.watching import Log, Pane, Watch, first_look, place

CAPTURES = Path(__file__).parents[4] / "shared" / "captures" / "progress"
_ = None
YOLO = "      7/100       3.1G       1.52       0.91        1.2         88        640: "

# The step, its total, the epoch and its total.
PROGRESS = {
    "Epoch 3/9:  40%|████      | 20/50 [00:41<01:01,  2.05s/it]": (20, 50, 3, 9),
    "Epoch 0:   5%|▌  | 250/5000 [12:30<3:57:30,  0.33it/s, v_num=4]": (250, 5000, 0, _),
    "Epoch 4:  50%|█| 5/10 [00:05<00:05, 1.00it/s, val_loss=0.3, val_acc=0.9]": (5, 10, 4, _),
    "Epoch 4 val_loss 0.31 mAP: 0.5:  50%|█| 5/10 [00:05<00:05, 1.00it/s]": (5, 10, 4, _),
    "  0%|          | 0/80 [00:00<?, ?it/s]": (0, 80, _, _),
    " 45%|####5     | 45/100 [26:00:04<31:00:05, 2080.09s/it]": (45, 100, _, _),
    "train:  45% 45/100 [00:04<00:05,  9.10it/s, epoch=2]": (45, 100, 2, _),
    "1234it [00:12, 98.10it/s]": (1234, _, _, _),
    "Steps:   2%|▏ | 1.20k/50.0k [01:00<40:40, 20.0it/s, mem=3.1GB]": (1200, 50_000, _, _),
    "Epoch:  30%|███       | 3/10 [03:00<07:00, 60.00s/it]": (_, _, 3, 10),
    "Epoch 4/10:  30%|███       | 3/10 [03:00<07:00, 60.00s/it]": (_, _, 3, 10),
    "Epoch 3/9:  40%|▍| 20/50 [00:4": (20, 50, 3, 9),
    "Epoch 3/9:  40%|▍| 200/50": (_, _, 3, 9),
    "Epoch 3/9:   4%|▍| 20/50": (_, _, 3, 9),
    "Epoch 1/1  ━━━━━━━━━━╸━━━━━━━━━━━━ 20/40 0:00:04 • 0:00:04 8.36it/s v_num: 0": (20, 40, 1, 1),
    "Training... ━━━━━━━━━╺━━━━━━━━━  45% 45/100 0:00:10": (45, 100, _, _),
    "[=========>          ] 45/100 loss=0.3": (45, 100, _, _),
    "Progress: |█████-----| 50.0% (50/100)": (50, 100, _, _),
    YOLO + " 50% ━━━━── 40/80 3.1it/s 12.9s": (40, 80, 7, 100),
    YOLO + " 50%|█████     | 40/80 [00:12<00:12,  3.10it/s]": (40, 80, 7, 100),
    "20/40 ━━━━━━━━ 2s 107ms/step - loss: 0.35": (20, 40, _, _),
    " 20/40 [==============>...............] - ETA: 2s - loss: 0.35": (20, 40, _, _),
    "40/40 - 4s - 108ms/step - loss: 0.26": (40, 40, _, _),
    "     20/Unknown 2s 107ms/step - loss: 0.35": (20, _, _, _),
    "Epoch(train) [2][20/40]  lr: 1e-2  eta: 1 day, 3:04:05  time: 0.41  data_time: 0.01": (
        20,
        40,
        2,
        _,
    ),
    "12/29 05:30:16 - mmengine - INFO - Iter(train) [  100/40000]  lr: 1e-2": (100, 40_000, _, _),
    "2026-07-27 13:17:10,220 - INFO - Epoch [10][580/1730]\tlr: 1.0e-02, loss: 2.6": (
        580,
        1730,
        10,
        _,
    ),
    "eta: 5:10:00  iter: 1400  total_loss: 0.9  time: 0.33": (1400, _, _, _),
    "[12/29 05:30:16 d2.utils.events]:  eta: 5:10:00  iter: 19  total_loss: 0.9": (19, _, _, _),
    "Epoch: [3][200/5005]  Time 0.55 (0.61)": (200, 5005, 3, _),
    "Epoch: [0]  [  10/5004]  eta: 1:23:45  lr: 0.1  loss: 6.9 (6.9)  max mem: 99": (
        10,
        5004,
        0,
        _,
    ),
    "Train: 3 [ 200/5005 (  4%)]  Time: 0.5s, 512.0/s": (200, 5005, 3, _),
    "iteration  43/  100 | consumed samples: 5504 | elapsed time per iteration (ms): 54": (
        43,
        100,
        _,
        _,
    ),
    "| epoch 001:    450 / 1891 loss=11.521, wps=52922, bsz=5325, num_updates=445": (
        450,
        1891,
        1,
        _,
    ),
    "| epoch   1 |   200/ 2928 batches | lr 20.00 | ms/batch 15.2 | loss  7.63": (200, 2928, 1, _),
    "Train Epoch: 1 [640/60000 (1%)]\tLoss: 1.2": (640, 60_000, 1, _),
    "[1,  2000] loss: 2.2": (2000, _, 1, _),
    "loss: 2.301 [   64/60000]": (64, 60_000, _, _),
    "epoch 3/10 step 120/500 loss 0.3": (120, 500, 3, 10),
    "Epoch [3/10], Step [120/500], Loss: 0.3000, Acc: 9812/10000": (120, 500, 3, 10),
    "[Epoch 3/10] [Batch 120/500] [D loss: 0.3]": (120, 500, 3, 10),
    "Epoch 3 of 10, iteration 120 of 500": (120, 500, 3, 10),
    "Epoch 3/10 - 120/500 - loss 0.3": (120, 500, 3, 10),
    "ep 3 it 120 loss 0.3": (120, _, 3, _),
    "[3/10][120/500]": (120, 500, 3, 10),
    "[120/500] loss 0.3": (120, 500, _, _),
    "120/500 loss 0.3": (120, 500, _, _),
    "Step 1200, loss": (1200, _, _, _),
    "Step 1,200/50,000, loss 0.3": (1200, 50_000, _, _),
    "step 12k/100k": (12_000, 100_000, _, _),
    "step 5/10: loss 0.3": (5, 10, _, _),
    "step 3/10 done": (3, 10, _, _),
    "dev-gpu1: step 5/500 loss 0.3": (5, 500, _, _),
    "[rank0]:[titan] 2026-05-18 16:04:46,338 - INFO - step: 14  loss:  3.2": (14, _, _, _),
    "Train Epoch: 0 [  6400/3318333 (0%)] Data (t): 0.1 Batch (t): 0.5": (6400, 3_318_333, 0, _),
    "iter: 1400": (1400, _, _, _),
    "iter 100: loss 2.4, time 12.3ms, mfu 3.1%": (100, _, _, _),
    "step=12": (12, _, _, _),
    "global_step=12 batch_size=32 loss=0.3": (12, _, _, _),
    "step:120/1750 train_time:9120ms step_avg:76.00ms": (120, 1750, _, _),
    "Training loss at step 200: 0.41": (200, _, _, _),
    "2026-12-29 05:30:16,123 test_net.py:12 INFO step 5/500 loss 0.3": (5, 500, _, _),
    "[epoch:  0, iter:   1,400, lr:(2e-04,)] [eta: 2 days, 3:04:05] l_pix: 0.1": (1400, _, 0, _),
    '{"epoch": 3, "step": 120, "loss": 0.3}': (120, _, 3, _),
    '{"step": 120, "total_steps": 500, "epoch": 3, "epochs": 10, "loss": 0.3}': (120, 500, 3, 10),
    "{'train/loss': 0.3, 'train/global_step': 120, 'train/epoch': 1.25}": (120, _, 1, _),
    "Epoch 3/10": (_, _, 3, 10),
    "===== Epoch 3/10 =====": (_, _, 3, 10),
    "Epoch: 3": (_, _, 3, _),
    "Epoch 3: loss 0.1, Accuracy: 9812/10000 (98%)": (_, _, 3, _),
    "Epoch [3/10] train loss 0.1 val acc [9812/10000]": (_, _, 3, 10),
    "第3轮 步数 120/500 损失 0.3": (120, 500, 3, _),
    "第 3/10 轮，第 120 步，损失：0.3": (120, _, 3, 10),  # noqa: RUF001
    "第3轮(共10轮) 第120/500批": (120, 500, 3, 10),
    "轮次：3/10，迭代次数：120": (120, _, 3, 10),  # noqa: RUF001
    "\x1b[32mstep\x1b[0m \x1b[1m120\x1b[0m/500": (120, 500, _, _),
}
# One line of each of the best-known writers.
_WRITERS = "Epoch 3/9:  40%.██|Epoch 0:|7/100|Epoch.train|^20/40|^eta|Epoch: .3|Train: 3|^iteration"
BEST_KNOWN = {line: at for line, at in PROGRESS.items() if re.search(_WRITERS, line)}
CAPTURED = {
    "hf.at-step-60": (60, 80, _, _),
    "hf": (80, 80, 2, _),
    "keras.at-step-60": (20, 40, 2, 2),
    "keras": (40, 40, 2, 2),
    "lightning.at-step-60": "no-steps",
    "lightning": (40, 40, 1, 1),
    "mmengine.at-step-60": (20, 40, 2, _),
    "mmengine": (40, 40, 2, _),
    "tqdm.at-step-60": (20, 40, 2, 2),
    "tqdm": (40, 40, 2, 2),
}
NOT_PROGRESS = """\
12/29 05:30:16 - mmengine - INFO - Saving checkpoint at 1 epochs
12/29 05:30:16 loss 0.3
2026/12/29 started
12/29/2026 loss 0.3
1/2
GPU memory: 3/24 GB
3/24 GB used, loss 0.3
mem [3/24] loss 0.3
Test set: Average loss: 0.05, Accuracy: 9812/10000 (98%)
Loss: 0.5 | Acc: 55.1% (7052/12800)
torch 2.13.0+cpu, CUDA 12.4/12.6
Writing /data/run/epoch_3/step_100.pt
wrote ckpt/epoch=3-step=1200.ckpt
wrote step100.pt
max_steps: 1000
epochs=50
epoch: 50
save_steps=500
  step: 1000
steps: 1000
Total optimization steps = 1,000
Num Epochs = 3
Gradient Accumulation steps = 4
Number of steps: 1000
Steps per epoch: 500
time per step: 12
step: 12ms
batch 32
Training for 50 epochs
Warm-up ends at step 500
Best loss 0.3 at epoch 7
总步数: 1000
最大迭代次数: 1000
Namespace(batch=32, epoch=50, step=10, loss='ce', lr=0.1)
{'epoch': 50, 'batch_size': 32, 'seed': 1, 'loss': 'ce', 'lr': 0.1}
python train.py --epoch 50 --step 10
+ python train.py epoch=50 step=10
  File "/x/train.py", line 12, in step
    step = 0
RuntimeError: loss is nan at step 120
Step 2/3: build the model
Step 1/5 : FROM ubuntu
Initializing distributed: GLOBAL_RANK: 0, MEMBER: 1/4
step 900/500
""".splitlines()
OTHER_WORK = """\
model.safetensors:  25%|██▌       | 1.20G/4.90G [00:24<01:14, 50.0MB/s]
  0%|          | 0.00/97.8M [00:00<?, ?B/s]
Downloading:  25%|██▌       | 25/100 [00:24<01:14, 1.0it/s]
   ━━━━━━━━━╺━━━━━━━━━━━━━━━━━━━━━━━━━━━━ 12.3/45.6 MB 3.0 MB/s eta 0:00:11
 4202496/11490434 ━━━━━━━━━━━━━━━━━━━━ 1s 0us/step
Loading checkpoint shards:  50%|█████     | 2/4 [00:04<00:04,  2.00s/it]
Fetching 4 files:  50%|█████     | 2/4 [00:04<00:04,  2.00s/it]
Map (num_proc=8):  50%|█████     | 2000/4000 [00:04<00:04, 500.00 examples/s]
Generating train split: 2000 examples [00:04, 500.00 examples/s]
train: Scanning /data/labels... 9 images:  50%|█████     | 9/18 [00:04<00:04,  2.00it/s]
Sanity Checking DataLoader 0:  50%|█████     | 1/2 [00:00<00:00,  9.00it/s]
Validation DataLoader 0:  50%|█████     | 5/10 [00:00<00:00,  9.00it/s]
Epoch 3/10 [Val]:  50%|█████     | 5/10 [00:00<00:00,  9.00it/s]
Evaluating:  50%|█████     | 5/10 [00:00<00:00,  9.00it/s]
Testing ━━━━━━━━━━╸━━━━━━━━━━━━ 20/40 0:00:04 • 0:00:04 8.36it/s
    Class     Images  Instances      Box(P   R  mAP50  mAP50-95): 50% ━━━━── 2/4 4.3it/s 0.9s
验证:  50%|█████     | 5/10 [00:00<00:00,  9.00it/s]
Epoch(val) [1][10/40]    eta: 0:00:03  time: 0.1  data_time: 0.01
Test: [ 10/196]  Time 0.5  Loss 1.2
Test: 3 [ 10/196]  Time 0.5  Loss 1.2
eval step 10/50 loss 0.3
epoch 3 step 10/50 val_loss 0.3
Resuming from step 1000, loss 0.3
Saved the checkpoint of step 500
[2/3] c++ -MMD -MF fused_adam.o.d
""".splitlines()


@pytest.mark.parametrize(("line", "expected"), PROGRESS.items())
def test_a_line_gives_its_step_and_epoch(line, expected):
    assert place(first_look(f"starting\n{line}\n")) == expected
    assert place(first_look(f"\ufeff{line}\r\n")) == expected
    assert place(first_look(f"{line}\n", Pane())) == expected


@pytest.mark.parametrize("line", [*NOT_PROGRESS, *OTHER_WORK])
def test_other_numbers_are_not_the_runs_progress(line):
    assert first_look(f"{line}\n").progress is None
    assert place(first_look(f"step 7/900 loss 0.3\n{line}\n")) == (7, 900, _, _)


@pytest.mark.parametrize("line", OTHER_WORK[:-2])
def test_a_download_or_a_validation_is_given_as_the_reason(line):
    assert place(first_look(f"{line}\n")) == "other-work"


def test_a_setting_among_settings_is_no_step():
    assert place(first_look("lr: 0.1\nstep: 1000\n")) == "no-steps"
    assert place(first_look("step: 1000\nlr: 0.1\n")) == "no-steps"
    assert place(first_look("step: 1\nlr: 0.1\nstep: 2\nlr: 0.1\nstep: 3\nlr: 0.1\n"))[0] == 3
    assert place(first_look("epoch: 1\nepoch: 2\n")) == (_, _, 2, _)


def test_chinese_is_read_in_gbk_too():
    assert place(first_look("第3轮 步数 120/500 损失 0.3\n".encode("gbk"))) == (120, 500, 3, _)


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="../shared/captures is absent")
@pytest.mark.parametrize(("name", "expected"), CAPTURED.items())
def test_real_logs_read_the_same_whole_and_in_pieces(name, expected):
    data = (CAPTURES / f"{name}.log").read_bytes()
    assert place(first_look(data)) == expected
    watch, rng, at = Watch(), random.Random(name), 0
    while at < len(data):
        size = rng.randint(1, 300)
        watch.play([data[at : at + size]], 1)
        at += size
    assert place(watch.look()) == expected
    assert {run.progress.total_steps for run in watch.history if run.progress} <= {_, 40, 80}


@pytest.mark.parametrize(
    "template",
    [
        "epoch 3/10 step {}/5000 loss 0.3\n",
        "Step {:,}, loss 0.3\n",
        "loss 0.3 iter: {}\n",
        "\rEpoch 3/10:  24%|██▍       | {}/5000 [00:41<01:01,  2.05s/it]",
        "第3轮 步数 {}/5000\n",
    ],
)
def test_a_half_written_line_never_gives_a_wrong_step(template):
    watch = Watch()
    watch.write(template.format(1200))
    before = place(watch.look())
    for byte in template.format(1210).encode():
        watch.write(bytes([byte]))
        assert place(watch.look()) in (before, (1210, *before[1:]))
    assert watch.progress.step == 1210
    assert watch.progress.steps_seen == 10


def test_a_line_that_is_redrawn_needs_no_end():
    assert place(first_look("\rstep 11/500\rstep 12/500")) == (12, 500, _, _)


def test_the_cut_start_of_a_long_log_is_not_read():
    filler = "x" * 99 + "\n"
    end = "[10/196] loss 1.2\n" + filler * 491
    assert place(first_look("Test: " + end.ljust(48 << 10, "x"))) == "no-steps"


def test_any_text_is_survived_and_gives_sound_numbers():
    rng = random.Random(14)
    lines = [*PROGRESS, *NOT_PROGRESS, *OTHER_WORK]
    noise = ["\r", "\n", "\x1b[A", "\x1b[", "\b", "0", "9" * 30, "/", ",", ".", ":", "٣", "k", "²"]
    for _round in range(30):
        watch = Watch(rng.choice([Log, Pane])(may_hold_earlier_text=rng.random() < 0.3))
        for _line in range(40):
            line = rng.choice(lines)
            at = rng.randrange(len(line))
            watch.play([line[:at] + rng.choice(noise) + line[at:] + rng.choice("\r\n")], 0.5)
        known = [run.progress for run in watch.history if run.progress]
        assert all((each.step or 0) <= (each.total_steps or 10**20) for each in known)
        assert all((each.left_s or 0) >= 0 and (each.steps_per_s or 1) > 0 for each in known)
        seen = [each.steps_seen for each in known if each.steps_seen is not None]
        assert seen == sorted(seen)
