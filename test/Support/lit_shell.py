"""What lit's shell tests lack: reasons for skipping, and paths with spaces."""

import atexit
import os
import shlex
import shutil
import tempfile

import lit.formats
import lit.Test

#: Why a test is skipped if it requires one of these features.
NEEDS = {"gpu": "it needs a GPU; `make test-gpu` runs it"}


def as_one_word(directory):
    """`directory`, or a link to it that RUN lines can hold without quotes."""
    if shlex.quote(directory) == directory:
        return directory
    parent = tempfile.mkdtemp(prefix="nvfp4-lit-")
    atexit.register(shutil.rmtree, parent)
    link = os.path.join(parent, "link")
    os.symlink(directory, link)
    return link


class ShellTest(lit.formats.ShTest):
    """Says why a test is skipped. `config.unsupported` may be that reason."""

    def execute(self, test, lit_config):
        result = super().execute(test, lit_config)
        if result.code == lit.Test.UNSUPPORTED:
            missing = [NEEDS.get(name) for name in test.getMissingRequiredFeatures()]
            reason = next(filter(None, [test.config.unsupported, *missing]), None)
            name = test.getFullName()
            print(f"\nSkipped {name}: {reason or result.output}", flush=True)
        return result
