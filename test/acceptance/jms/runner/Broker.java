import java.io.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

/** One broker child process with its port and data folder. */
final class Broker {
    static final InetAddress LOOPBACK = new InetSocketAddress("127.0.0.1", 0).getAddress();
    private static final Set<Integer> TAKEN = new HashSet<>();

    final int port = freePort();
    private final List<String> command = new ArrayList<>();
    private final Path log;
    private volatile Process process;
    private volatile boolean retired;
    private volatile String restartError;

    /** The cases using this broker. It is killed once all of them have asked for that or have ended. */
    final Phaser users = new Phaser() {
        @Override protected boolean onAdvance(int phase, int remaining) {
            if (remaining == 0) return true;
            try {
                kill();
                start();
            } catch (Exception e) {
                restartError = "restart after SIGKILL failed: " + e.getMessage();
            }
            return false;
        }
    };

    Broker(List<String> template, Path folder) throws IOException {
        Path data = Files.createDirectories(folder.resolve("data"));
        log = folder.resolve("output.log");
        for (String word : template) command.add(word.replace("{port}", "" + port).replace("{data}", data.toString()));
    }

    void start() throws Exception {
        synchronized (command) {
            if (retired) throw new IOException("the run is over");
            process = new ProcessBuilder(command).redirectErrorStream(true).redirectInput(new File("/dev/null"))
                    .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile())).start();
        }
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
        while (System.nanoTime() < deadline) {
            if (!process.isAlive()) throw new IOException(exitReport());
            try (Socket probe = new Socket()) {
                probe.connect(new InetSocketAddress(LOOPBACK, port), 500);
                return;
            } catch (IOException notYet) {
                Thread.sleep(40);
            }
        }
        throw new IOException("the broker did not listen on port " + port + " within 30 s" + lastOutput());
    }

    /** Sends SIGKILL to the child and, in case the command is a wrapper, to what it started. */
    void kill() {
        Process p = process;
        if (p == null) return;
        List<ProcessHandle> children = p.descendants().toList();
        p.destroyForcibly();
        children.forEach(ProcessHandle::destroyForcibly);
        try {
            p.waitFor(10, TimeUnit.SECONDS);
            for (int i = 0; i < 100 && !children.isEmpty() && !isFree(port); i++) Thread.sleep(20);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    void retire() {
        synchronized (command) {
            retired = true;
        }
        kill();
    }

    void crashAndRestart() {
        users.arriveAndAwaitAdvance();
        if (restartError != null) throw new AssertionError(restartError);
    }

    boolean alive() {
        return process != null && process.isAlive();
    }

    String exitReport() {
        return "the broker exited with status " + process.exitValue() + lastOutput();
    }

    private String lastOutput() {
        try (RandomAccessFile file = new RandomAccessFile(log.toFile(), "r")) {
            byte[] tail = new byte[(int) Math.min(500, file.length())];
            file.seek(file.length() - tail.length);
            file.readFully(tail);
            return tail.length == 0 ? "" : "; its last output: " + new String(tail, StandardCharsets.UTF_8).trim();
        } catch (IOException e) {
            return "";
        }
    }

    /** Picks an odd port: Linux prefers even ones for outgoing sockets, so it stays free during a restart. */
    static synchronized int freePort() {
        String[] range = System.getenv().getOrDefault("JMS_PORTS", "20000-29999").split("-");
        int low = Integer.parseInt(range[0]), high = Integer.parseInt(range[1]);
        for (int i = 0; i < 2000; i++) {
            int port = ThreadLocalRandom.current().nextInt(low, high) | 1;
            if (!TAKEN.contains(port) && isFree(port) && TAKEN.add(port)) return port;
        }
        throw new IllegalStateException("no free port between " + low + " and " + high);
    }

    private static boolean isFree(int port) {
        try {
            new ServerSocket(port, 1, LOOPBACK).close();
            return true;
        } catch (IOException e) {
            return false;
        }
    }
}
