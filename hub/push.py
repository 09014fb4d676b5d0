"""Uploading an exported folder."""

from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError, HTTPError

from ..processing_pgchat import DULL_MODEL_NAME

# Files of an earlier upload are deleted if they match these and this upload lacks them.
_STALE = ["*.py", f"*{DULL_MODEL_NAME}"]


def push_folder(folder: Path, repo: str, is_space: bool, public: bool, overwrite: bool) -> str:
    """Upload `folder` as one commit and return the repo's address. An old repo keeps its visibility."""
    api, kind = HfApi(), "space" if is_space else "model"
    try:
        created = api.create_repo(
            repo,
            repo_type=kind,
            private=not public,
            exist_ok=overwrite,
            space_sdk="docker" if is_space else None,
        )
        api.upload_folder(repo_id=created.repo_id, repo_type=kind, folder_path=folder, delete_patterns=_STALE)
    except HTTPError as error:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status == 409:
            raise FileExistsError(f"{repo} already exists; --overwrite adds a commit to it") from error
        advice = "; `hf auth login` stores a token that may write" if status in (401, 403) else ""
        raise OSError(f"cannot push {repo}: {' '.join(str(error).split())}{advice}") from error
    return str(created)
