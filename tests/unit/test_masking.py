"""What the masker hides, and what it leaves. The secrets are made up, and put together here so
that no scanner takes this file for a leak."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gputui.masking import mask, mask_document, mask_lines

RANDOM = "q7Zk2Lw9Xb4Tn8Rv1Mc6Hd3Js5Pf0GyAe2Ui"
HEX = "3f9a1c7be2d84056a1b9c3e7f20d4a68b5c1e9f3"
UUID = "693a91f6-7c1e-4bc4-97a0-0ec2a1fa5aaa"

# Each is tried with a plain word and with a random secret in the place of the braces.
NAMED = [
    "vllm serve Qwen/Qwen3-8B --api-key {} --port 8000",
    "python serve.py --api_key={} --tp 2",
    "python serve.py --api-keys {}",
    "jupyter-lab --ServerApp.token={} --no-browser",
    "jupyter notebook --NotebookApp.password='{}' --ip=0.0.0.0",
    "jupyter lab --IdentityProvider.token {}",
    "train.py --hf-token {} --max-tokens 512",
    "train.py --hub_token {}",
    'train.py --password "{}" --user me',
    "train.py --pass {}",
    "train.py -token {}",
    "train.py +logger.wandb.api_key={} trainer.devices=8",
    "train.py --wandb-key {}",
    "java -Dfs.s3a.secret.key={} Main",
    "env WANDB_API_KEY={} python train.py",
    "export HF_TOKEN={}",
    "+ OPENAI_API_KEY_2='{}'",
    "AWS_SECRET_ACCESS_KEY={} aws s3 ls",
    "PGPASSWORD={} psql",
    "MYSQL_PWD={} DB_PASS={} run.sh",
    "docker run -e GITHUB_TOKEN={} -u 1000:1000 image",
    'bash -c "API_KEY={}"',
    "git clone https://me:{}@git.example.org/a/b.git",
    "redis://:{}@cache:6379/0",
    "HTTPS_PROXY=http://me:p@{}@proxy:3128",
    "pip install -i https://me:{}",
    "rsync me:{}@lab9",
    "    http://127.0.0.1:8888/lab?token={}",
    "GET /v1/models?key={}&alt=json",
    "https://oapi.dingtalk.com/robot/send?access_token={}&timestamp=1",
    "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key={}",
    "chat.py feishu https://open.feishu.cn/open-apis/bot/v2/hook/{}",
    "chat.py slack https://hooks.slack.com/services/{}",
    "webhook = {}",
    "SLACK_WEBHOOK_URL={}",
    'curl -H "Authorization: Bearer {}" localhost',
    "curl -H Authorization: Basic {} localhost",
    "curl -H 'x-api-key: {}' localhost",
    "curl -H 'Cookie: {}' localhost",
    "curl -u me:{} localhost",
    "sshpass -p {} ssh lab9",
    "mysql -u root -p{} runs",
    "redis-cli -h cache -a {} ping",
    "docker login -u me -p {} registry",
    "wandb login {}",
    '{{"api_key": "{}", "max_tokens": 512}}',
    '{{"token":"{}"}}',
    '{{\\"clientSecret\\": \\"{}\\", \\"n\\": 1}}',
    "{{'Authorization': '{}'}}",
    "Namespace(lr=0.1, hf_token='{}', seed=1)",
    "Namespace(password={}, seed=1)",
    "['serve.py', '--api-key', '{}', '--port', '1']",
    'os.environ["OPENAI_API_KEY"] = "{}"',
    "  api_key: {}",
    "token: {}",
    "[INFO] hub_token      : {}",
    "eval.py --model_args model=gpt,api_key={},num_concurrent=4",
    "train.py --pw {} --ssh_pwd {}",
    "FTP_PASS={} VNC_PW={} rclone copy",
    "rclone copy --sftp-pass {} a b",
    "train.py --pushplus_token {}",
    "bash -c echo {} | sudo -S nvidia-smi",
    "mongosh -u me -p {}",
    "swanlab login -k {}",
    'wandb.login("{}")',
    "https_proxy=http://me@example.org:{}@proxy:3128",
    "curl https://api.day.app/{}/done",
    "  wandb_api_key ................... {}",
    "| api_key | {} |",
    "│ hf_token │ {} │",
    "[('api_key', '{}'), ('lr', 0.1)]",
    "Server=db;Uid=me;Pwd={}",
    "数据库密码\uff1a{}",
]
RANDOM_ONLY = [
    "train.py --key {}",
    "DASHSCOPE_KEY={} OPENAI_API_KEY_PROD={}",
    "train.py --use_auth_token {}",
    "upload.py --ak {} --sk {}",
    "setenv WANDB_API_KEY {}",
    "aws configure set aws_secret_access_key {}",
    "wandb login --host https://wandb.example.org {}",
    "Logged in with token: {} (write)",
    "header was Bearer {}",
    "git fetch https://{}@git.example.org/a.git",
    "https://bucket.example.org/a?X-Amz-Signature={}&x=1",
    "https://chat.example.org/hooks/{}",
    *(
        f"Incorrect key provided ({prefix}{{}})."
        for prefix in ("sk-", "hf_", "ghp_", "github_pat_", "glpat-", "xoxb-", "nvapi-", "AIza")
    ),
    "first\\nsk-{}",
]


@pytest.mark.parametrize("shape", NAMED)
@pytest.mark.parametrize("secret", ["hunter2", "swordfish", RANDOM])
def test_a_secret_is_hidden_and_the_rest_stays(shape, secret):
    wanted = shape.format("***", "***").replace("p@***", "***")
    assert mask(shape.format(secret, secret)) == wanted


@pytest.mark.parametrize("shape", RANDOM_ONLY)
@pytest.mark.parametrize("secret", [RANDOM, HEX, UUID])
def test_a_random_value_is_hidden_where_a_plain_one_could_be_anything(shape, secret):
    assert mask(shape.format(secret, secret)) == shape.format("***", "***")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("password: correct horse battery\nlr: 0.1", "password: ***\nlr: 0.1"),
        ('--password "correct \\" horse" -n 1', '--password "***" -n 1'),
        ('{"secret": "cut off in the mid', '{"secret": "***'),
        ("{'api_key': ['one', 'two'], 'port': 1}", "{'api_key': [***], 'port': 1}"),
        (f"serve --api-key one {RANDOM} {HEX} --port 1", "serve --api-key *** *** --port 1"),
        (f"Incorrect API key provided: {HEX}.", "Incorrect API key provided: ***."),
        (f"Your token is '{RANDOM}'", "Your token is '***'"),
        (f"machine a.org login me password {HEX}", "machine a.org login me password ***"),
        ("webui.py --gradio-auth me:abc --listen", "webui.py --gradio-auth me:*** --listen"),
        ('webhook_secret =\xa0"abc"', 'webhook_secret =\xa0"***"'),
        ("train '--password=correct horse' -n 1", "train '--password=***' -n 1"),
        ("train --password 'it'\"'\"'s a horse' -n 1", "train --password '***' -n 1"),
        ("sh -c 'HF_TOKEN=abc train -n 1'", "sh -c 'HF_TOKEN=*** train -n 1'"),
        ("--password=123456", "--password=***"),
        ("--token --api-key abc", "--token --api-key ***"),
        ("id AKIA" + "IOSFODNN7EXAMPLE", "id AKIA***"),
        ("jwt eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-_x end", "jwt *** end"),
        ("\x1b[36mapi_key\x1b[0m=\x1b[35mabc\x1b[0m\n\x1b[1mok", "api_key=***\n\x1b[1mok"),
        (f"using \x1b[32msk-{RANDOM}\x1b[0m", "using sk-***"),
        (f"download.py ms-{UUID}", "download.py ms-***"),
        ("--hf-token abc MY_TOKEN=123456", "--hf-token *** MY_TOKEN=***"),
        (
            "--credentials me:abc --key-dim=64,db_pw=abcdef",
            "--credentials me:*** --key-dim=64,db_pw=***",
        ),
        ("--key-dim=64,password=abc", "--key-dim=64,password=***"),
    ],
)
def test_where_a_secret_ends(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "train.py --max-tokens 512 --tokenizer gpt2 --key-dim 64 --max_new_tokens=128",
        "train.py --eos-token </s> --pad_token [PAD] --mask-token x --tokens-per-batch 4096",
        "train.py --sort-key length --text_key=content --key-metric eval_accuracy_top5",
        "train.py --token-file ~/.cache/huggingface/token --ssl-keyfile /etc/a1b2c3d4e5f6g7.pem",
        "train.py --use_auth_token --no-password data.json --num-pass 2 --keypoints 17",
        "train.py --tokenizer_name=meta-llama/Llama-3.1-8B-Instruct --num_key_value_heads 8",
        "Namespace(hub_token=None, token=True, api_key='', push_to_hub_token=<PUSH_TO_HUB_TOKEN>)",
        '{"eos_token": "<|endoftext|>", "pad_token_id": 0, "total_tokens": 1200, "key": "loss"}',
        "step 9: 12.5 ms/token: 80 tokens/s, time_per_token=0.02, forward_pass: 0.31",
        "train.py --d_token 192 --ntoken 33278 --drop_token 0.1 model.num_query_token=32",
        "train.py --max-src-token 131072 --unique_token sks --ok_token + --task_token transcribe",
        "eval.py --model_args pretrained=gpt2,token=True,dtype=bf16",
        "train.py --metric_key rougeLsumScore --model_key Qwen2VLForConditionalGeneration",
        "serve.py --ssl-key certs/server20240101.key --first_pass greedy --pw 0.5",
        "train.py --out runs/hf_Qwen25Coder7BInstruct --dataset ASIAN_FACE_DATASET_V2",
        "eval.py --metric val:acc@top1 retrieval:ndcg@k --model hf:gpt2@main",
        "chrome --password-store=basic --field-trial-handle=3,i,1a2b3c4d5e6f7a8b9c0d",
        "ms per token = 12.1, prompt_token=12, total_token: 99",
        '  File "/opt/mmengine/hooks/EarlyStoppingHook.py", line 3\n    token = vocab.decode(ids)',
        "| token | count |\n| forward_pass | 0.31s |\nWANDB_API_KEY is not set",
        "你还没有密钥\uff1a将生成一个新密钥",
        "KeyError: 'input_ids'; SyntaxError: unexpected token: foo",
        "TOKENIZERS_PARALLELISM=false PWD=/home/me API_KEY=$API_KEY PasswordAuthentication=no",
        "Missing key in state_dict: CrossAttention2D.weight; no key CUDA_VISIBLE_DEVICES",
        "sudo: a password is required; the bearer of this token is secret",
        "runs/sk-learn-baseline-experiment-v2 task-a1b2c3d4e5f6a7b8c9 hf_hub_download_with_retries",
        f"git checkout {HEX}; CUDA_VISIBLE_DEVICES=GPU-{UUID}",
        "ssh://me@lab9:2222 git@git.example.org:a/b.git -J gate:22,me@inner tcp://10.0.0.1:29500",
        "docker run -u 1000:1000 -p 8888:8888 torch:2.4@sha256:abc http://[::1]:80",
        "python -u train.py recall:0.5@10 mkdir -p out",
        "NVRM: Xid (PCI:0000:1b:00): 31, pid=7, name=train, Ch 00000008",
    ],
)
def test_what_only_resembles_a_secret_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("shape", "secret", "is_secret"),
    [
        ("zip -r -P {} out.zip data", "swordfish", True),
        ("unzip -P {} data.zip", "swordfish", True),
        ("gzip -k data; xargs -P {} gzip", "8", False),
        ("smbclient //nas/data -U me%{} -c ls", "swordfish", True),
        ("serve.py --key={} --port 80", "abcd1234", True),
        ("sort.py --key {} --reverse", "accuracy", False),
        ("serve.py --key {}", "server2026.pem", False),
        ("git clone https://me:{}@host/repo", "ab/cd+ef", True),
        ("curl https://host:{}@2x.png", "8443/logo", False),
    ],
)
def test_a_short_password_is_known_by_its_place(shape, secret, is_secret):
    assert mask(shape.format(secret)) == shape.format("***" if is_secret else secret)


@pytest.mark.parametrize("first", [0, 2])
def test_a_private_key_is_hidden_even_without_its_first_line(first):
    edge = "-----{} OPENSSH PRIVATE" + " KEY-----"
    lines = (edge.format("BEGIN"), RANDOM * 2, RANDOM * 2, "AQID==", edge.format("END"), "step 1")
    assert mask_lines(lines[first:]) == [lines[0], *["***"] * 3, *lines[-2:]][first:]


def test_a_document_keeps_its_shape():
    document = {"token": 5, "jobs": ({"command": "a --token b", "pid": None},)}
    assert mask_document(document) == {
        "token": 5,
        "jobs": [{"command": "a --token ***", "pid": None}],
    }


PIECES = st.sampled_from(
    [*"=: \n\"'\\/@-?&[]", "--api-key", "token", "key", "://", "sk-", "Bearer ", "abc", RANDOM]
)


@given(st.lists(PIECES, max_size=12).map("".join))
def test_any_text_keeps_its_lines_and_loses_a_secret_on_the_next_line(text):
    masked = mask(f"{text}\n--password hunter2")
    assert masked.count("\n") == text.count("\n") + 1 and "hunter2" not in masked


@pytest.mark.parametrize(
    "unit",
    [
        *("a", "a:", "a:;", "://", "://a:", "sk-", "eyJaaaaaaaaa", " ", "key=", 'key="', "key=['"),
        *("token=<", "token=*", "--token ", "--token=--", "mysql ", "Bearer ", " -u ", "token:"),
        *("key a ", "key a1", "?key=", "cookie=,", 'key=\\"', "PRIVATE KEY-----a"),
        *("a ....", "a_token=/"),
    ],
)
def test_a_long_line_of_any_kind_is_read_to_its_end(unit):
    """A pattern that looked at each part again for each other part would take many minutes."""
    assert mask(unit * (200_000 // len(unit)) + "\n--token abc").endswith("\n--token ***")


@pytest.mark.parametrize("start", ["run --password ", "PASSWORD=", "sshpass -p "])
@pytest.mark.parametrize("word", [r"'it'\''s hidden'", r"'a'\!'b hidden'", """'a'"'"' hidden'"""])
def test_a_secret_that_leaves_its_quotes_for_a_moment_is_hidden_to_its_end(start, word):
    masked = mask(f"{start}{word} --lr 3")
    assert ("hidden" in masked, masked.endswith(" --lr 3")) == (False, True)


def test_an_escaped_space_does_not_end_a_secret():
    assert mask(r"run --password not\ shown --lr 3") == "run --password *** --lr 3"
