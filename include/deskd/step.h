/* A step is a call that can change a desktop. Sessions make them, episodes count them and recordings keep them. */
#pragma once

typedef enum StepKind {
    STEP_ACTIONS, /* a batch of them */
    STEP_EXEC,    /* a command or a terminal */
    STEP_FILE,    /* the writing of a file or a folder */
} StepKind;
