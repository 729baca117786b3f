"""Prints the token that AWS's own signer makes at a given moment.

Usage: msk_token.py REGION 20260101T000000Z, with the credentials in the environment.
"""

import sys
from datetime import datetime
from unittest import mock

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

moment = datetime.strptime(sys.argv[2], "%Y%m%dT%H%M%SZ")
with mock.patch("botocore.auth.get_current_datetime", return_value=moment):
    print(MSKAuthTokenProvider.generate_auth_token(sys.argv[1])[0])
