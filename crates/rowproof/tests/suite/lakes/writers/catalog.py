"""Writes tables through SeaweedFS's REST catalog: `python catalog.py URI BUCKET`, with its S3 in AWS's variables."""

import os
import sys

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog

names = {
    "s3.endpoint": "AWS_ENDPOINT_URL",
    "s3.region": "AWS_REGION",
    "s3.access-key-id": "AWS_ACCESS_KEY_ID",
    "s3.secret-access-key": "AWS_SECRET_ACCESS_KEY",
}
store = {name: os.environ[variable] for name, variable in names.items()}
catalog = RestCatalog("tests", uri=sys.argv[1], prefix=sys.argv[2], **store)
for namespace, count in [("shop", 10), ("old", 9)]:
    rows = pa.table({"id": range(count), "v": [f"v{n}" for n in range(count)]})
    catalog.create_namespace(namespace)
    catalog.create_table(f"{namespace}.t", rows.schema).append(rows)
