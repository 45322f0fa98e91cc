"""Pretrained weights from Hugging Face: downloaded once, at a pinned revision."""

from ..._typing import Arrays

_FILE = "model.safetensors"


class WeightsUnavailableError(OSError):
    """The weights are not in the cache, and could not be downloaded."""


def pretrained(name: str, repository: str, revision: str) -> Arrays:
    import huggingface_hub as hub
    from safetensors.numpy import load_file

    try:
        if not hub.try_to_load_from_cache(repository, _FILE, revision=revision):
            # Without a connection this fails at once, where a download retries for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, _FILE, revision=revision))
        return load_file(hub.hf_hub_download(repository, _FILE, revision=revision))
    except Exception as error:  # the hub's client has errors of many libraries
        raise WeightsUnavailableError(
            f"the weights of {name} could not be had from huggingface.co "
            f"({type(error).__name__}). Run `hf download {repository} {_FILE} --revision "
            f"{revision}` on a computer with a connection, and copy its folder "
            "~/.cache/huggingface to this one"
        ) from error
