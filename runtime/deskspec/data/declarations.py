"""What the card says about a home's data plane."""

from deskspec.generated import data_objects, intake

_FILE_TREE = "file-tree"


class FileTreeIntake(intake.IntakeHandler):
    def card_params(self) -> intake.Params:
        return intake.Params(
            add=[intake.Format(part="file", format=_FILE_TREE, load="additive")],
            get=[intake.Format(part="file", format=_FILE_TREE)],
        )


class DataObjects(data_objects.DataObjectsHandler):
    pass
