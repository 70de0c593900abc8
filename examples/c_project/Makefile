KERNELS = PKG_CONFIG_PATH=generated/demo pkg-config demo

main: main.c generated/demo/libdemo.so
	$(CC) main.c -o $@ $$($(KERNELS) --cflags --libs) -Wl,-rpath,'$$ORIGIN/generated/demo'

generated/demo/libdemo.so: kernels/demo.py
	kernelkiln build kernels/demo.py --depfile generated/demo.d

-include generated/demo.d
