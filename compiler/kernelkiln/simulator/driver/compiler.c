/* The line to server.py, which has a process of its own because LLVM may end it. */
#include "driver.h"

#include <errno.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
#define HOST_ARCHITECTURE "x86_64"
#else
#define HOST_ARCHITECTURE "aarch64"
#endif

static int server = -1;

void forget_compiler(void) {
    if (server >= 0) close(server);
    server = -1;
}

/* It is given none of the program's environment, where PYTHONPATH or LD_PRELOAD could break it. */
static bool start_server(void) {
    char *session = getenv("KERNELKILN_SIMULATOR_SESSION"), script[4096];
    int ends[2];
    if (!session || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return false;
    snprintf(script, sizeof script, "%s/server", session);
    char *command[] = {"/bin/sh", script, HOST_ARCHITECTURE, NULL}, *environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t shell;
    int failure = posix_spawn(&shell, command[0], &actions, NULL, command, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    /* The shell leaves the server running and exits, so the program gains no child. */
    while (!failure && waitpid(shell, NULL, 0) < 0 && errno == EINTR) {}
    server = ends[0];
    return !failure;
}

static bool send_all(const char *data, size_t bytes) {
    while (bytes) {
        ssize_t sent = send(server, data, bytes, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR) continue;
        if (sent < 0) return false;
        data += sent, bytes -= sent;
    }
    return true;
}

static char *receive_line(void) {
    static char line[1 << 16];
    size_t length = 0;
    while (!length || line[length - 1] != '\n') {
        ssize_t received = recv(server, line + length, sizeof line - length, 0);
        if (received < 0 && errno == EINTR) continue;
        if (received <= 0) return NULL;
        length += received;
    }
    line[length - 1] = '\0';
    return line;
}

int ask_compiler(char **reply, const char *verb, int ordinal, const char *kernel_name,
                 const char *image, size_t image_bytes) {
    char head[128], *line = NULL;
    snprintf(head, sizeof head, "%s %s %zu %zu\n", verb, devices[ordinal].architecture,
             strlen(kernel_name), image_bytes);
    if ((server >= 0 || start_server()) && send_all(head, strlen(head)) &&
        send_all(kernel_name, strlen(kernel_name)) && send_all(image, image_bytes))
        line = receive_line();
    if (!line) {
        forget_compiler();
        return refuse(INVALID_IMAGE, "the simulator's compiler stopped on '%s %s'", verb,
                      kernel_name);
    }
    int status = strtol(line, reply, 10);
    ++*reply;
    return status ? refuse(status, "%s", *reply) : SUCCESS;
}
