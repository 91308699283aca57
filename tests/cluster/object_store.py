"""SeaweedFS as an S3 server: on loopback, behind a key, with its telemetry off."""

import json
import secrets

import s3fs

from probeaudit_services.hosting.pool.ports import free_addresses, is_listening, split_address
from tests.cluster.processes import Process
from tests.waiting import until

BUCKET = "probeaudit"


class ObjectStore(Process):
    def __init__(self, folder):
        key, secret = "tests", secrets.token_hex(16)
        folder.mkdir()
        identity = {
            "name": key,
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        addresses = free_addresses(len(flags))
        command = [
            *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *(
                "-master.peers=none",
                "-master.volumeSizeLimitMB=256",
                "-volume.max=32",
                "-volume.preStopSeconds=0",
            ),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *(f"-{flag}={split_address(each)[1]}" for flag, each in zip(flags, addresses, strict=True)),
        ]
        super().__init__(command, folder, {})
        self._address = addresses[0]
        endpoint = f"http://{self._address}"
        self.files = s3fs.S3FileSystem(
            key=key, secret=secret, endpoint_url=endpoint, use_listings_cache=False
        )
        self.variables = {
            "PROBEAUDIT_BLOB_URL": f"s3://{BUCKET}/blobs",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def make_bucket(self):
        until(lambda: is_listening(self._address) or self.popen.poll() is not None, "SeaweedFS")
        assert self.popen.poll() is None, self.log
        self.files.mkdir(BUCKET)
